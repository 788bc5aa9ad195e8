"""What an unpenalised fit keeps, in place of its rows, so that standard errors can be asked for later."""

from typing import TYPE_CHECKING

import numpy as np

from leastwise.record import Floats, Record, require_array

if TYPE_CHECKING:
    from leastwise.learners.linear.normal_equations import NormalEquations
    from leastwise.learners.linear.whitening import Whitening
    from leastwise.rows.source import Rows

MOST_KEPT = 2048  # parameters; the record grows with their square


class Information(Record):
    """The inverse Hessian of the loss, as root·rootᵀ, and the directions that the data cannot tell apart.

    Parameters are [coef, intercept at `origin`], for each class but the first in turn. `spread` is
    each column's sum of squares about its mean, under the Hessian's weights. `deviance` and
    `null_deviance` hold, for each target, the residual and total sums of squares, or −2 ln L.
    """

    root: Floats
    null: Floats
    origin: Floats
    spread: Floats
    deviance: Floats
    null_deviance: Floats
    n_rows: int
    weight: float
    intercept: bool
    weighted: bool

    @classmethod
    def of_least_squares(
        cls,
        rows: "Rows",
        equations: "NormalEquations",
        whitening: "Whitening",
        intercept: bool,
        squares: Floats,
    ) -> "Information":
        p, rank = whitening.basis.shape
        root, null = np.zeros((p + 1, rank + intercept)), np.zeros((p + 1, p - rank))
        root[:p, :rank], root[p, rank:], null[:p] = whitening.basis, equations.weight**-0.5, whitening.null
        origin, spread, total = (
            np.array(part) for part in (equations.x_centre, equations.xx.diagonal(), equations.yy)
        )
        weighted = rows.probe().weight is not None
        return cls(
            root,
            null,
            origin,
            spread,
            squares,
            total,
            rows.n_rows,
            equations.weight,
            bool(intercept),
            weighted,
        )

    def check(self) -> None:
        require_array(self.origin, np.float64, None)
        require_array(self.root, np.float64, None, None)
        require_array(self.null, np.float64, len(self.root), None)
        require_array(self.spread, np.float64, None)
        require_array(self.deviance, np.float64, None)
        require_array(self.null_deviance, np.float64, len(self.deviance))
