"""What the released manual shows is still there. Never write surface.txt again."""

import tomllib

import pytest

from optmlm import load_config
from optmlm.decision.plan import read_plan
from tests.released.surface import RECORD, faults, incompatibilities

LINES = [line for line in RECORD.read_text("utf-8").splitlines() if not line.startswith("#")]
UPGRADED: tuple[str, ...] = ()
"""The beginnings of the lines that no longer hold. Each has its step in docs/upgrading.md."""


def broken(lines):
    found = []
    for line in lines:
        try:
            found += [f"{line}: {fault}" for fault in faults(line, LINES)]
        except (AttributeError, KeyError) as error:
            found.append(f"{line}: {error!r}")
    return found


@pytest.mark.parametrize("start", ["optmlm", "$"])
def test_the_released_surface_holds(start):
    lines = [line for line in LINES if line.startswith(start) and not line.startswith(UPGRADED)]

    assert len(lines) > 250
    assert not (found := broken(lines)), "\n".join(found)


@pytest.mark.parametrize("line", [line for line in LINES if line.startswith("[")])
def test_a_released_toml_key_is_read(line, tmp_path):
    text = line.replace("] ", "]\n", 1).replace("; ", "\n")
    (tmp_path / "config.toml").write_text(text)
    ((table, keys),) = tomllib.loads(text).items()
    key, value = keys.popitem()

    config = load_config(tmp_path / "config.toml")

    holder = config.estimator() if table == "model" else getattr(config, table)
    assert getattr(config if key == "accurate" else holder, key) == value


def test_the_released_keys_of_a_plan_are_read(houses):
    X, y = houses
    inputs = {
        "area": {"min": 50, "max": 150},
        "rooms": {"integer": True},
        "age": {"values": [5, 10]},
        "distance": {"value": 3},
    }
    require = [
        {"name": "worth", "terms": {"price": 1}, "min": 100, "max": 400, "chance": 0.9},
        {"terms": {"rooms": 1}, "equals": 3},
    ]

    for sense in ("minimize", "maximize"):
        decide = {sense: {"area": 1}, "within": "hull", "inputs": inputs, "require": require}
        plan = read_plan(decide, X, y)
        assert (plan.sense, plan.within, len(plan.requirements)) == (sense, "hull", 2)


def test_the_keys_inside_bounds_and_constraints_take_effect(buildings, tmp_path):
    (tmp_path / "config.toml").write_text("""
        [model]
        bounds.heating_load = { lower = 7, upper = 7 }
        constraints = [
            { name = "total", terms = { heating_load = 1, cooling_load = 1 }, equals = 10 },
            { terms = { cooling_load = 1 }, lower = 0, upper = 5 },
        ]
    """)
    model = load_config(tmp_path / "config.toml").estimator(n_references=5).fit(*buildings)

    assert model.predict(buildings[0][:1])[0] == pytest.approx([7, 3])


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("(a, b=1, *, c=None)", []),
        ("(a=0, b=1, d=2, *, e=3, c=None, **more)", []),
        ("(a, b=1)", ["c is gone"]),
        ("(a, b=2, *, c=None)", ["b has another default"]),
        ("(a, b=True, *, c=None)", ["b has another default"]),
        ("(a, b, *, c=None)", ["b has another default"]),
        ("(a, d=0, b=1, *, c=None)", ["b has moved"]),
        ("(a, *, b=1, c=None)", ["b is now keyword-only"]),
        ("(a, b=1, *, c=None, d)", ["d is new and required"]),
    ],
)
def test_only_optional_arguments_may_be_added(new, expected):
    assert list(incompatibilities("(a, b=1, *, c=None)", new)) == expected


@pytest.mark.parametrize(
    "line",
    [
        "optmlm.absent",
        "optmlm.absent.load(path)",
        "optmlm.load(file)",
        "optmlm.load = optmlm.save",
        "optmlm.errors.InputError < KeyError",
        "optmlm.MLMRegressor.absent_",
        "optmlm.Result.absent",
        "$ optmlm absent",
        "$ optmlm fit --absent",
        "$ optmlm fit --target VALUE",
        "$ optmlm fit --output VALUE",
        "$ optmlm fit #2",
    ],
)
def test_a_line_that_does_not_hold_is_noticed(line):
    assert broken([line])


def test_a_newly_required_flag_is_noticed():
    record = [
        line for line in LINES if not line.startswith(("$ optmlm fit -o", "$ optmlm fit --o"))
    ]

    assert "--output VALUE is new and required" in faults("$ optmlm fit", record)
