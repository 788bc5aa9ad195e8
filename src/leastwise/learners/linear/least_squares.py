"""Minimising Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)² + α‖w‖², by whichever route is fast and accurate for the data."""

from functools import partial

import numpy as np
import scipy.linalg

from leastwise.learners.linear.conjugate_gradient import solve_by_conjugate_gradients
from leastwise.learners.linear.information import MOST_KEPT, Information
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.learners.linear.residuals import ResidualSums
from leastwise.learners.linear.row_space import RowSpace, is_wide
from leastwise.learners.linear.whitening import Whitening, whiten
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.cholesky import cholesky_solve, plus_diagonal, trusted_cholesky
from leastwise.record import Floats, Record
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Rows

EXACT = Certificate(True, 1, 0.0)

_ALWAYS_REFINED = 20_000  # entries of X, up to which refinement takes no time to speak of
_MOST_REFINEMENTS = 6
_MOST_SPARSE_FACTORED = 700


class LeastSquares(Record):
    """A solution. `rank` and `information` are known where the normal equations were factored."""

    model: Linear
    certificate: Certificate = EXACT
    rank: int | None = None
    information: Information | None = None


def _needs_refinement(rows: Rows, equations: NormalEquations, whitening: Whitening, model: Linear) -> bool:
    """Whether fewer than about ten digits could be right, through conditioning or a cancelling intercept."""
    if rows.n_rows * model.coef.size <= _ALWAYS_REFINED or whitening.least_pivot < 1e-4:
        return True
    return bool((np.abs(model.coef) @ np.abs(equations.x_centre) > 1e6 * np.abs(model.intercept)).any())


def _refined(
    rows: Rows, equations: NormalEquations, basis: Floats, alpha: float, intercept: bool, model: Linear
) -> tuple[Linear, Floats]:
    """Newton steps with a gradient of twice the precision. Also returns the residual sums of squares."""
    previous = np.inf
    spread = np.sqrt(equations.xx.diagonal() + alpha)
    for _ in range(_MOST_REFINEMENTS):
        high, low = rows.reduce(partial(ResidualSums.of, model), work=12 * len(model.coef))
        sums = high + low
        shift = sums[:, -2] * intercept
        pull = (sums[:, :-2] - np.outer(shift, equations.x_centre) - alpha * model.coef) @ basis
        step, shift = pull @ basis.T, shift / equations.weight
        squares = sums[:, -1] - np.square(pull).sum(axis=1) - equations.weight * shift**2
        model = Linear(model.coef + step, model.intercept + (shift - step @ equations.x_centre))
        # Each step gains six digits or more, so one this small leaves only rounding.
        change = np.abs(step * spread).max(initial=0.0)
        if change <= 1e-11 * np.abs(model.coef * spread).max() or change > previous / 10:
            break
        previous = change
    return model, np.maximum(squares, 0.0)


def _shortest(model: Linear, null: Floats, centre: Floats) -> Linear:
    """Among the coefficients that give the same fit, those of least norm in the user's units."""
    null = null / np.linalg.norm(null, axis=0)
    surplus = (null @ scipy.linalg.lstsq(null, model.coef.T, cond=1e-15, lapack_driver="gelsy")[0]).T
    return Linear(model.coef - surplus, model.intercept + surplus @ centre)


def _by_plain_cholesky(equations: NormalEquations, alpha: float, least_pivot: float) -> Linear | None:
    """The solution without an inverse, in a quarter of the time, if the system is well-conditioned."""
    system = plus_diagonal(equations.xx, alpha)
    if not (system.diagonal() > 1e-12 * equations.weight * equations.x_centre**2).all():
        return None
    size = np.sqrt(system.diagonal())[:, None]
    system /= size
    system /= size.T
    factor = trusted_cholesky(system, least_pivot)
    return None if factor is None else equations.model((cholesky_solve(factor, equations.xy / size) / size).T)


def solve_normal_equations(
    rows: Rows, equations: NormalEquations, alpha: float, intercept: bool
) -> LeastSquares:
    """One pass has made `equations`; the rows are read again only if those are ill-conditioned."""
    keeps_information = alpha == 0 and rows.n_columns <= MOST_KEPT
    # Over millions of rows, a full set of dummies leaves a pivot of about α / rows. Refining it takes three
    # more passes, and changes at most the sixth digit of their common level and the eleventh of a prediction.
    passes_are_dear = alpha > 0 and isinstance(rows, PartitionedRows) and rows.n_rows > 10**6
    tries_plain = passes_are_dear or (rows.n_columns > 100 and not keeps_information)
    if tries_plain and (plain := _by_plain_cholesky(equations, alpha, 1e-10 if passes_are_dear else 1e-6)):
        return LeastSquares(plain, EXACT, rows.n_columns)
    basis, null, _ = whitening = whiten(rows, equations, alpha)
    explained = equations.xy.T @ basis
    model = equations.model(explained @ basis.T)
    squares = np.maximum(equations.yy - np.square(explained).sum(axis=1), 0.0)
    if _needs_refinement(rows, equations, whitening, model):
        model, squares = _refined(rows, equations, basis, alpha, intercept, model)
    if null.size:
        model = _shortest(model, null, equations.x_centre)
    information = None
    if keeps_information:
        information = Information.of_least_squares(rows, equations, whitening, intercept, squares)
    return LeastSquares(model, EXACT, basis.shape[1], information)


def _solve_wide(rows: ArrayRows, alpha: float, intercept: bool) -> LeastSquares:
    space = RowSpace(rows, intercept)
    if (direct := space.ridge(alpha)) is not None:
        return LeastSquares(direct, EXACT, rows.n_rows - intercept)
    reduced, expand = space.reduced()
    solution = solve_normal_equations(reduced, NormalEquations.of(reduced, intercept), alpha, intercept)
    return LeastSquares(expand(solution.model), EXACT, solution.rank)


def is_factorable(rows: Rows) -> bool:
    """Whether forming a dense matrix of products beats iterating."""
    return not rows.is_sparse or (rows.n_rows if is_wide(rows) else rows.n_columns) <= _MOST_SPARSE_FACTORED


def solve_least_squares(
    rows: Rows,
    alpha: float = 0.0,
    intercept: bool = True,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    progress: Progress = unwatched,
) -> LeastSquares:
    """Collinear columns get the shortest solution. Only large sparse input is solved by iteration."""
    if not is_factorable(rows):
        return LeastSquares(*solve_by_conjugate_gradients(rows, alpha, intercept, tol, max_iter, progress))
    if is_wide(rows):
        return _solve_wide(rows, alpha, intercept)
    return solve_normal_equations(rows, NormalEquations.of(rows, intercept), alpha, intercept)
