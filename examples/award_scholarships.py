"""Offer each new student a scholarship from one budget, so that the most of them enrol.

python examples/award_scholarships.py DATA [--students 2500]

DATA holds students_past.csv and students_new.csv, the enrolment tables of the JANOS paper
(Bergman, Huang, Brooks, Lodi and Raghunathan, 2022).
"""

from pathlib import Path

import pandas as pd
import pyomo.environ as pyo
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optmlm import add_predictor, optimize

LARGEST_OFFER, MEAN_OFFER = 2.5, 0.2


def tables(data: Path) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    past = pd.read_csv(data / "students_past.csv")
    new = pd.read_csv(data / "students_new.csv", index_col=0)
    return past[["SAT", "GPA", "merit"]], past.enroll, new[["SAT", "GPA"]]


def scholarship_model(classifier: object, students: pd.DataFrame) -> pyo.ConcreteModel:
    m = pyo.ConcreteModel("scholarships")
    m.merit = pyo.Var(students.index, bounds=(0, LARGEST_OFFER))
    m.budget = pyo.Constraint(expr=sum(m.merit.values()) <= MEAN_OFFER * len(students))
    rows = students.assign(merit=[m.merit[i] for i in students.index])
    chances = add_predictor(m, classifier, rows, name="enrolment").probabilities
    m.enrolled = pyo.Objective(expr=sum(chances[i, 1] for i in rows.index), sense=pyo.maximize)
    return m


def main(data: Path, students: int = 2500) -> None:
    X, y, new = tables(data)
    classifier = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    m = scholarship_model(classifier, new[:students])
    result = optimize(m)
    print(f"{result.status}: {result.objective:.2f} students are expected to enrol")
    print(m.enrolment.report())


if __name__ == "__main__":
    typer.run(main)
