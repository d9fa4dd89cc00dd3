"""A block in a Disjunct of Pyomo's generalised disjunctive programs.

A transformation would copy its rows, and `optimize` could then neither check nor refine them. So
the block stands outside, with inputs of its own, and only their ties to the user's are conditional.
"""

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import identify_variables
from pyomo.gdp import Disjunct

from optmlm.embedding.milp_block import domain_of
from optmlm.results import Model
from optmlm.solvers.verify.tightening import implied_bounds


def outside_disjuncts(model: Model) -> Model:
    """The model itself, or the block that holds the outermost Disjunct around it."""
    host = inner = model
    while (outer := inner.parent_block()) is not None:
        host, inner = outer if inner.ctype is Disjunct else host, outer
    return host


def move_out_of_disjunct(block: Model, host: Model, name: str) -> None:
    """The inputs keep the ranges that they have within it."""
    disjunct, own_name = block.parent_block(), block.local_name
    domain, own = domain_of(block, bounded=False)[0], set(map(id, block.coordinates))
    ends = domain.lower.ravel().tolist(), domain.upper.ravel().tolist()
    ties = [k for k, row in block.tie.items() if {*map(id, identify_variables(row.expr))} - own]
    # A number or a Param stays tied, and may change.
    conditional = {id(v) for key in ties for v in identify_variables(block.tie[key].expr)}
    for variable, lower, upper in zip(block.coordinates, *ends, strict=True):
        if id(variable) in conditional:
            variable.bounds = lower, upper
    rows = {k: block.tie[k].expr for k in ties}
    for key in ties:
        del block.tie[key]
    disjunct.del_component(block)
    disjunct.add_component(
        own_name, pyo.Constraint(pyo.Set(initialize=ties, dimen=None), rule=rows)
    )
    host.add_component(name, block)
    bound_results(block)


def bound_results(block: Model) -> None:
    """A big-M needs bounds. These leave as much room again at each end, for refinement."""
    encoded, (domain, _) = block.encoded, domain_of(block, bounded=False)
    if not encoded.linear or domain.unbounded.any():
        return
    milp, n = encoded.milp(domain), domain.lower.size
    for table in milp.tables:
        table.write(milp, [])
    numbers = milp.numbers()
    numbers.lower[:n], numbers.upper[:n] = domain.lower.ravel(), domain.upper.ravel()
    ends = np.array(implied_bounds(numbers) or (numbers.lower, numbers.upper))[:, n : milp.n_shared]
    room = ends[1] - ends[0] + 10 * np.resize(encoded.scale, len(block.results))
    for variable, *bounds in zip(
        block.results, (ends[0] - room).tolist(), (ends[1] + room).tolist(), strict=True
    ):
        if not (variable.has_lb() or variable.has_ub()):
            variable.bounds = bounds
