from optmlm.cli import flags
from optmlm.cli.console import show_json, show_table


def solvers(as_json: flags.AsJson = False) -> None:
    """List the solvers: which are installed, what each solves, and how to get the rest."""
    from optmlm.formulations import FORMULATIONS
    from optmlm.problem.locating import SOLVERS

    report, rows = [], []
    for name, solver in SOLVERS.items():
        version = solver.version()
        solves = [f.name for f in FORMULATIONS.values() if f.problem_class in solver.solves]
        advice = None if version else solver.how_to_install
        report.append(
            {
                "name": name,
                "installed": version is not None,
                "version": version,
                "formulations": solves,
                "how_to_install": advice,
            }
        )
        rows.append([name, ", ".join(solves), version or f"Not installed. {advice}"])
    if as_json:
        show_json(report)
    else:
        show_table(["solver", "formulations", "version"], rows)
