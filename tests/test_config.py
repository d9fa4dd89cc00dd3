import pytest

from optmlm import InputError, SolverConfig, load_config

FULL = """
[model]
kind = "mlm-regressor"
formulation = "milp"
n_references = 100

[data]
target = "price"

[solver]
name = "highs"
time_limit = 10

[solver.options.highs]
presolve = "off"
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "c.toml").write_text(text, encoding=encoding, newline="")
        return load_config(tmp_path / "c.toml")

    return read


def test_a_config_describes_an_estimator(read):
    config = read(FULL)
    model = config.estimator(n_references=5)

    assert config.data.target == ["price"]
    assert (model.formulation, model.n_references) == ("milp", 5)
    assert model.solver == SolverConfig("highs", time_limit=10, options={"presolve": "off"})


def test_a_config_saved_on_windows_is_the_same(read):
    assert read(FULL.replace("\n", "\r\n"), "utf-8-sig") == read(FULL)
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(FULL, "utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modle]", "Unknown table 'modle'. Did you mean 'model'"),
        ("[model]\nn_reference = 3", "Did you mean 'n_references'"),
        ("[model]\nkind = 'mlm-regresor'", "Did you mean 'mlm-regressor'"),
        ("[model]\nsolver = 'highs'", r"write \[solver\]"),
        ("[data]\ntargets = []", "Did you mean 'target'"),
        ("[solver]\ntimelimit = 1", "Did you mean 'time_limit'"),
        ("[solver]\nname = 'hihgs'", "Did you mean 'highs'"),
        ("[solver]\ntime_limit = '1'", r"time_limit in \[solver\] cannot be '1'"),
        ("[solver]\ntime_limit = -1", "0 or more"),
        ("[solver.options.ipop]\ntol = 1", "Did you mean 'ipopt'"),
        ("solver = 'highs'", "must be a table"),
        ("[model", "not valid TOML: Expected ']'"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, text, message):
    with pytest.raises(InputError, match=rf"c\.toml.*{message}"):
        read(text)
