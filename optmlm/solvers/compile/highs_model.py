"""A model's numbers, handed to a HiGHS instance."""

from typing import Any

from scipy import sparse

from optmlm.solvers.compile.linear_data import LinearData


def pass_model(highs: Any, numbers: LinearData) -> Any:
    """Returns HiGHS's code. Passing the arrays again also drops the basis."""
    matrix, row_wise, minimise, triangular = numbers.matrix, 2, 1, 1
    code = highs.passModel(
        *matrix.shape[::-1], matrix.nnz, row_wise, minimise, numbers.offset, numbers.cost,
        numbers.lower, numbers.upper, numbers.row_lower, numbers.row_upper,
        matrix.indptr, matrix.indices, matrix.data, numbers.integers.astype("i4"),
    )  # fmt: skip
    if numbers.hessian is None or code.value < 0:
        return code
    half = sparse.tril(numbers.hessian, format="csc")
    return highs.passHessian(
        half.shape[0], half.nnz, triangular, half.indptr, half.indices, half.data
    )
