"""More results for a tabulated row, which make the user's model simpler: the products of its inputs
and results, and the binaries of a menu.

Along a row's cells, any function of its inputs and results is tabulated too. So price × demand
becomes one more result, and the model stays linear.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats, Indices, distinct
from optmlm.decision.tabulated.structure import Definitions, owners_in
from optmlm.embedding.menus import Menus
from optmlm.embedding.tabulation.cells import Tabulation
from optmlm.embedding.tabulation.rows import Tabulated
from optmlm.solvers.compile.linear_data import LinearData


def with_products_tabulated(
    numbers: LinearData, tables: list[Tabulated]
) -> tuple[LinearData, list[Tabulated]]:
    """With a new column in place of each product that lies within one tabulated row."""
    for t in range(len(tables)):
        if (products := numbers.products) is None:
            break
        numbers, table = _with_capped_factors(numbers, tables[t])
        n = len(numbers.cost)
        owners, (n_rows, width) = owners_in(n, [table]), table.columns.shape
        column, weight, constant = _multiples(numbers, owners)
        owner = owners[column[products.left]]
        inside = (owner >= 0) & (owner == owners[column[products.right]])
        if (own := products.only(inside)) is None:
            continue
        places = np.zeros(n, np.intp)
        places[table.columns] = np.arange(width)
        pairs = np.sort(places[column[np.c_[own.left, own.right]]], axis=1)
        firsts, kind = distinct(pairs)
        new = n + np.arange(n_rows * len(firsts)).reshape(n_rows, -1)
        (a, b), (c, d) = ((weight[each], constant[each]) for each in (own.left, own.right))
        terms = np.tile(own.weights, 3) * np.r_[a * c, a * d, b * c]
        columns = np.r_[new[owner[inside], kind], column[own.left], column[own.right]]
        numbers = _plus(
            numbers, new.size, np.tile(own.rows, 3), columns, terms, own.rows, own.weights * b * d
        )
        numbers = replace(numbers, products=products.only(~inside))
        cells = table.cells.with_products(*pairs[firsts].T)
        tables = [*tables[:t], _widened(table, cells, new), *tables[t + 1 :]]
    return numbers, tables


def _with_capped_factors(numbers: LinearData, table: Tabulated) -> tuple[LinearData, Tabulated]:
    """Take price × sales, with 0 ≤ sales ≤ demand. The share of the demand that is met becomes one
    more axis, and the sales a result. Then the product lies within the tabulated row."""
    cells, n = table.cells, len(numbers.cost)
    if numbers.products is None or len(cells.axes) > 1 or cells.every_cell:
        return numbers, table
    owners, places = owners_in(n, [table]), np.zeros(n, np.intp)
    places[table.columns] = np.arange(table.columns.shape[1])
    column, weight, constant = _multiples(numbers, owners)
    owners, matrix = owners[column], numbers.matrix
    factors = np.c_[numbers.products.left, numbers.products.right]
    partners = {(s, owners[p]) for s, p in np.r_[factors, factors[:, ::-1]] if owners[s] < 0}
    caps = {}
    for row in np.setdiff1d(np.flatnonzero(np.diff(matrix.indptr) == 2), numbers.quadratic_rows):
        pair = slice(*matrix.indptr[row : row + 2])
        order = owners[matrix.indices[pair]].argsort()
        (s, d), (a, c) = matrix.indices[pair][order], matrix.data[pair][order]
        side = (numbers.row_upper if a > 0 else numbers.row_lower)[row]
        if (s, owners[d]) in partners and owners[d] >= 0 and np.isfinite(side + numbers.lower[s]):
            cap = (side - c * constant[d]) / a, -c * weight[d] / a
            caps[owners[d]] = s, places[column[d]], numbers.lower[s], *cap
    found = np.array([caps[row] for row in sorted(caps)]).reshape(-1, 5)
    (sales, place), (least, base, slope) = found[:, :2].T.astype(np.intp), found[:, 2:].T
    if len(set(sales)) < len(table.columns) or np.ptp(place) or numbers.integers[sales].any():
        return numbers, table

    share = cells.n_inputs
    cells, demand = cells.with_unit_axis(), place[0] + (place[0] >= share)

    def sold(both: Floats, rows: Indices) -> Floats:
        room = base[rows] + slope[rows] * both[:, demand] - least[rows]
        return np.asarray(least[rows] + both[:, share] * room)[:, None]

    errors = np.pad(cells.errors, [(0, 0), (cells.n_inputs, 0)])[:, [demand]]
    cells = cells.with_results(sold, errors * np.abs(slope[cells.rows, None]))
    table = _widened(
        table.with_input("share", cells, n + np.arange(len(sales))), cells, sales[:, None]
    )
    return numbers.with_free_columns(len(sales)), table


def _multiples(numbers: LinearData, owners: Indices) -> tuple[Indices, Floats, Floats]:
    """Each column as a multiple of one column, plus a constant, where an equation says so."""
    defined = Definitions.of(numbers, owners)
    simple = np.diff(defined.matrix.indptr) == 1
    entries = defined.matrix.indptr[:-1].clip(max=defined.matrix.nnz - 1)
    column = np.where(simple, defined.matrix.indices[entries], np.arange(len(owners)))
    return column, np.where(simple, defined.matrix.data[entries], 1), defined.constant * simple


def _plus(
    numbers: LinearData,
    n_new: int,
    rows: Indices,
    columns: Indices,
    terms: Floats,
    constant_rows: Indices,
    constants: Floats,
) -> LinearData:
    """With new columns, and with these terms and constants added. Row -1 is the objective."""
    numbers = numbers.with_free_columns(n_new)
    shape = len(numbers.row_lower) + 1, len(numbers.cost)
    added = sparse.csr_array((terms, (rows + 1, columns)), shape)
    offset, moved = np.split(np.bincount(constant_rows + 1, constants, shape[0]), [1])
    return replace(
        numbers,
        cost=numbers.cost + added[[0]].toarray()[0],
        offset=numbers.offset + float(offset[0]),
        matrix=numbers.matrix + added[1:],
        row_lower=numbers.row_lower - moved,
        row_upper=numbers.row_upper - moved,
    )


def with_menus(numbers: LinearData, table: Tabulated) -> Tabulated:
    """Where binaries pick an input's value from a menu, they are results of that value."""
    menus = Menus(numbers)
    for j in range(table.cells.n_inputs):
        if j in table.cells.axes.inputs or numbers.integers[table.columns[:, j]].any():
            continue
        ties = [menus.one_of(column) for column in table.columns[:, j].tolist()]
        if None in ties or len({len(tie[1]) for tie in ties if tie}) > 1:
            continue
        constants, binaries, weights = map(np.array, zip(*ties, strict=True))
        if np.isin(binaries, table.columns).any():  # one menu sets several inputs
            continue
        values = constants[:, None] + np.c_[np.zeros(len(ties)), weights]
        if (np.diff(np.sort(values), axis=1) > 0).all() and len(
            np.unique(binaries)
        ) == binaries.size:

            def picked(both: Floats, rows: Indices, j: int = j, values: Floats = values) -> Floats:
                return np.eye(values.shape[1])[
                    np.abs(values[rows] - both[:, [j]]).argmin(axis=1), 1:
                ]

            table = _widened(table, table.cells.with_results(picked), binaries)
    return table


def _widened(table: Tabulated, cells: Tabulation, columns: Indices) -> Tabulated:
    names = [*table.names, *range(columns.shape[1])]
    return replace(table, cells=cells, columns=np.hstack([table.columns, columns]), names=names)
