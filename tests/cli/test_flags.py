"""The flag, the TOML key and the Python argument of a setting agree."""

import re
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest
import typer

from optmlm import MLMRegressor, SolverConfig, load
from optmlm.cli import app, commands, flags
from optmlm.config import DataTable, SolverTable, load_config
from optmlm.graph import PottsClassifier

VERBS = typer.main.get_command(app).commands


def names(group):
    return {field.name for field in fields(group)}


def test_each_verb_has_a_module_of_its_name():
    assert {path.stem for path in Path(commands.__file__).parent.glob("[a-z]*")} == set(VERBS)


@pytest.mark.parametrize(
    ("group", "keys", "without_a_flag"),
    [
        (
            flags.MLMFlags,
            MLMRegressor().get_params(),
            {"bounds", "break_ties", "constraints", "standardize"},
        ),
        (flags.PottsFlags, PottsClassifier().get_params(), {"search"}),
        (flags.DataFlags, DataTable.model_fields, {"bounds", "group"}),  # `Training` has --group
    ],
)
def test_flags_are_named_as_the_arguments_and_keys(group, keys, without_a_flag):
    assert names(group) == set(keys) - without_a_flag


def test_the_solver_table_has_the_arguments_and_defaults_of_a_solver_config():
    assert set(SolverTable.model_fields) == names(SolverConfig)
    assert SolverConfig(**SolverTable().model_dump()) == SolverConfig()


def test_the_template_shows_every_key(cli):
    Path("c.toml").write_text(re.sub(r"(?m)^# (?=[\w.]+ = |\[)", "", cli("init").stdout))

    shown = tomllib.loads(Path("c.toml").read_text())

    assert set(shown["model"]) == {"kind", "accurate", *MLMRegressor().get_params()} - {"solver"}
    assert set(shown["data"]) == set(DataTable.model_fields)
    assert set(shown["solver"]) == set(SolverTable.model_fields)
    assert load_config("c.toml").estimator().metric == "learned"


def test_flags_and_keys_reach_the_same_arguments(cli):
    Path("t.csv").write_text("x,y\n0,1\n1,3\n2,4\n3,9\n")
    arguments = {"formulation": "nlp", "n_references": 3, "references": "maximin"}
    arguments |= {"smoothing": 0.5, "metric": "cityblock", "random_state": 4, "n_jobs": 1}
    keys = "\n".join(f"{key} = {value!r}" for key, value in arguments.items())
    Path("c.toml").write_text(f"[model]\n{keys}\n[data]\ntarget = 'y'")
    flags = "--formulation nlp -k 3 --references maximin --smoothing .5 --metric cityblock"

    cli(f"fit t.csv -t y {flags} --seed 4 -j 1 -o flags")
    cli("fit t.csv -c c.toml -o keys")

    assert load("flags").get_params() == load("keys").get_params()
    assert load("flags").get_params() | {"n_jobs": 1} == MLMRegressor(**arguments).get_params()


@pytest.mark.parametrize(
    ("verb", "plain", "shared"),
    [
        ("fit", "--sample-weight", "--weight"),
        ("evaluate", "--sample-weight", "--weight"),
        ("transduce", "--edge-weight", "--weight"),
        ("predict", "--status", "--diagnostics"),
        ("transduce", "--diagnostics-file", "--diagnostics"),
        ("fit", "--n-references", "-k"),
        ("transduce", "--n-neighbors", "-k"),
    ],
)
def test_a_flag_with_two_meanings_has_a_plain_name_for_each(verb, plain, shared):
    assert [plain, shared] in [flag.opts for flag in VERBS[verb].params]
