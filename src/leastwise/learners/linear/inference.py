"""Standard errors, tests and intervals from the information that an unpenalised fit keeps."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy import special

from leastwise.learners.linear.information import Information
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.summary import GroupTest, Summary
from leastwise.learners.linear.whitening import without_dust
from leastwise.record import Floats, Integers
from leastwise.rows.centred import centred_blocks
from leastwise.rows.matrix import take_rows
from leastwise.rows.source import Batch, Rows

_MOST_INFLUENTIAL = 10


class _RowTerms(NamedTuple):
    """Σ sᵢsᵢᵀ for the rows' whitened gradients s, Σ ln weight, and the most influential rows."""

    outer: Floats
    log_weight: float
    n_rows: int
    influential: Integers
    influence: Floats

    def merge(self, other: "_RowTerms") -> "_RowTerms":
        rows = np.append(self.influential, other.influential + self.n_rows)
        influence = np.append(self.influence, other.influence)
        top = np.argsort(-influence, kind="stable")[:_MOST_INFLUENTIAL]
        sums = self.outer + other.outer, self.log_weight + other.log_weight, self.n_rows + other.n_rows
        return _RowTerms(*sums, rows[top], influence[top])


def _row_terms(
    batch: Batch, model: Linear, information: Information, logistic: bool, frequency: bool
) -> _RowTerms:
    size, rank = model.n_features + 1, information.root.shape[1]
    roots = information.root.reshape(-1, size, rank)
    terms = _RowTerms(np.zeros((rank, rank)), 0.0, 0, np.empty(0, np.intp), np.empty(0))
    weights = batch.weights()
    for rows, block in centred_blocks(batch.X, information.origin):
        X, y, weight = take_rows(batch.X, rows), batch.targets()[rows], weights[rows]
        whitened = np.stack([block @ root[:-1] + root[-1] for root in roots], axis=1)
        if logistic:
            fitted = model.probabilities(X)[:, 1:]
            residual = (y[:, None] == np.arange(1, len(roots) + 1)) - fitted
            leverage = np.einsum("ik,ikr,ikr->i", fitted, whitened, whitened)
            leverage -= np.square(np.einsum("ik,ikr->ir", fitted, whitened)).sum(axis=1)
        else:
            residual, leverage = y - model.scores(X), np.square(whitened[:, 0]).sum(axis=1)
        gradients = np.einsum("ik,ikr->ir", residual, whitened) * weight[:, None]
        rest = 1 - weight * leverage / len(roots)
        # A row that has a parameter to itself is fitted exactly, and its influence is not defined.
        influence = np.square(gradients).sum(axis=1) / np.where(rest > 1e-8, rest, np.inf) ** 2
        counted = np.where(weight > 0, weight, 1.0)
        outer = gradients.T @ (gradients / counted[:, None] if frequency else gradients)
        terms = terms.merge(_RowTerms(outer, np.log(counted).sum(), len(y), np.arange(len(y)), influence))
    return terms


def _at_zero(matrix: Floats, origin: Floats) -> Floats:
    """Rows for [coef, intercept at the origin] as rows for [intercept at zero, coef], class by class."""
    blocks = matrix.reshape(len(matrix) // (len(origin) + 1), len(origin) + 1, matrix.shape[1])
    intercepts = blocks[:, -1] - origin @ blocks[:, :-1]
    return np.concatenate([intercepts[:, None], blocks[:, :-1]], axis=1).reshape(matrix.shape)


def _two_sided(statistic: Floats, df: float) -> Floats:
    return 2 * (special.ndtr(-np.abs(statistic)) if math.isinf(df) else special.stdtr(df, -np.abs(statistic)))


def _group_test(name: str, estimate: Floats, root: Floats, null: Floats, df: float) -> GroupTest:
    """Only contrasts orthogonal to the null space can be estimated, so those are what is tested."""
    null = null[:, null.any(axis=0)]
    contrasts = (
        scipy.linalg.null_space((null / np.linalg.norm(null, axis=0)).T, 1e-8).T
        if null.size
        else np.eye(len(root))
    )
    count = len(contrasts)
    if not (count and np.isfinite(root).all() and root.any()):
        return GroupTest(name, count, math.nan, math.nan)
    factor = np.linalg.qr((contrasts @ root).T, mode="r")
    wald = float(np.square(scipy.linalg.solve_triangular(factor, contrasts @ estimate, trans="T")).sum())
    if math.isinf(df):
        return GroupTest(name, count, wald, float(special.chdtrc(count, wald)))
    return GroupTest(name, count, wald / count, float(special.fdtrc(count, df, wald / count)))


def _least_squares_statistics(information: Information, n: float, log_weight: float) -> dict[str, float]:
    rank, (squares,), (total,) = information.root.shape[1], information.deviance, information.null_deviance
    df_model, df = rank - information.intercept, np.float64(n - rank)
    f = (total - squares) / df_model / (squares / df)
    return {
        "r_squared": 1 - squares / total,
        "adjusted_r_squared": 1 - squares / df / (total / (n - information.intercept)),
        "residual_std_error": np.sqrt(squares / df),
        "f_statistic": f,
        "f_p_value": special.fdtrc(df_model, df, f),
        "log_likelihood": (log_weight - n * (np.log(2 * np.pi * squares / n) + 1)) / 2,
        "df_model": df_model,
    }


def _logistic_statistics(information: Information, classes: int) -> dict[str, float]:
    (deviance,), (null_deviance,) = information.deviance, information.null_deviance
    df_model = information.root.shape[1] - information.intercept * (classes - 1)
    return {
        "pseudo_r_squared": 1 - deviance / null_deviance,
        "likelihood_ratio": null_deviance - deviance,
        "likelihood_ratio_p_value": special.chdtrc(df_model, null_deviance - deviance),
        "log_likelihood": -deviance / 2,
        "df_model": df_model,
    }


@np.errstate(all="ignore")
def summarise(
    model: Linear,
    information: Information,
    names: Sequence[str],
    *,
    classes: Sequence[str] | None = None,
    rows: Rows | None = None,
    groups: Mapping[str, Sequence[int]] | None = None,
    confidence: float = 0.95,
    frequency_weights: bool = False,
) -> Summary:
    """Inference for one target, or for `classes`. `groups` names sets of columns to test as a whole."""
    p, rank, logistic = model.n_features, information.root.shape[1], classes is not None
    estimate = np.column_stack([model.intercept, model.coef])
    estimate = (estimate[1:] - estimate[0] if len(estimate) > 1 else estimate).ravel()
    prefixes = [f"{label}: " for label in classes[1:]] if classes and len(classes) > 2 else [""]
    terms = np.array([prefix + name for prefix in prefixes for name in ("intercept", *names)], dtype=object)
    by_row = rows and rows.reduce(
        lambda batch: _row_terms(batch, model, information, logistic, frequency_weights)
    )

    n = information.weight if frequency_weights else information.n_rows
    if classes is not None:
        df, variance, statistics = math.inf, 1.0, _logistic_statistics(information, len(classes))
    else:
        df = n - rank
        variance = information.deviance[0] / df if df > 0 else math.nan
        needs_rows = information.weighted and not frequency_weights
        log_weight = (by_row.log_weight if by_row else math.nan) if needs_rows else 0.0
        statistics = _least_squares_statistics(information, n, log_weight)
    fit = -2 * statistics["log_likelihood"]
    statistics |= {"aic": fit + 2 * rank, "bic": fit + rank * math.log(n), "df_residual": n - rank, "rows": n}

    root = _at_zero(information.root, information.origin)
    spread = np.column_stack(
        [np.full(len(prefixes), information.weight), information.spread.reshape(-1, p)]
    ).ravel()
    null = without_dust(
        _at_zero(information.null, information.origin), np.sqrt(np.where(spread > 0, spread, 1.0))
    )
    aliased, is_intercept = null.any(axis=1), np.arange(len(root)) % (p + 1) == 0
    unit_variance = np.where(aliased, np.nan, np.square(root).sum(axis=1))
    error = np.sqrt(variance * unit_variance)
    tail = (1 + confidence) / 2
    reach = error * (special.ndtri(tail) if logistic else special.stdtrit(df, tail))
    columns = {
        "estimate": estimate,
        "standard_error": error,
        "statistic": estimate / error,
        "p_value": _two_sided(estimate / error, df),
        "low": estimate - reach,
        "high": estimate + reach,
        "variance_inflation": np.where(is_intercept, np.nan, unit_variance * spread),
    }

    tests = []
    for name, members in (groups or {}).items():
        at = (np.arange(len(prefixes))[:, None] * (p + 1) + 1 + np.asarray(members, np.intp)).ravel()
        tests.append(_group_test(name, estimate[at], root[at] * np.sqrt(variance), null[at], df))
    shown = ~is_intercept | information.intercept
    if by_row:
        correction = 1.0 if logistic else n / df if df > 0 else math.nan  # HC0 and HC1
        robust = np.sqrt(correction * np.einsum("ij,ij->i", root @ by_row.outer, root))
        robust[aliased] = np.nan
        columns |= {"robust_standard_error": robust, "robust_p_value": _two_sided(estimate / robust, df)}
    return Summary(
        test="z" if logistic else "t",
        confidence=confidence,
        terms=tuple(terms[shown]),
        aliased=tuple(terms[aliased & ~is_intercept]),
        statistics={name: float(value) for name, value in statistics.items()},
        groups=tuple(tests),
        influential_rows=by_row.influential if by_row else None,
        cooks_distance=by_row.influence / (rank * variance) if by_row else None,
        **{name: column[shown] for name, column in columns.items()},
    )
