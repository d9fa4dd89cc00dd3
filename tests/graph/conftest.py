import pytest

SETTINGS = {
    **{rule: {"beta": rule} for rule in ("anneal", "node", "max", "mean")},
    **{method: {"method": method} for method in ("label_propagation", "lgc")},
}


@pytest.fixture(params=SETTINGS.values(), ids=SETTINGS)
def settings(request):
    """Each β rule and each baseline."""
    return request.param
