import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from leastwise import SVC, SVR, LinearSVC, LinearSVR
from leastwise.errors import UsageError
from leastwise.learners.svm.dual import Dual
from leastwise.learners.svm.interior import solve_interior
from leastwise.learners.svm.primal import Primal
from leastwise.learners.svm.screening import solve_screened
from leastwise.optimize.certificate import unwatched
from tests.learners.svm.truth import (
    all_coefficients,
    lack,
    primal_objective,
    sample,
    scattered,
    signed_problem,
)

L2_LOSSES = [
    (LinearSVC, 2, {}),
    (LinearSVC, 2, {"loss": "hinge"}),
    (LinearSVR, 0, {}),
    (LinearSVR, 0, {"epsilon": 0.3}),
    (LinearSVR, 0, {"epsilon": 0.3, "loss": "squared_epsilon_insensitive"}),
]
quiet_peer = pytest.mark.filterwarnings("ignore:Liblinear failed")


@quiet_peer
@pytest.mark.parametrize(("kind", "classes", "settings"), [*L2_LOSSES, (LinearSVC, 2, {"penalty": "l1"})])
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 0.1}, {"fit_intercept": False}])
@pytest.mark.parametrize(
    ("make", "shape"), [(sample, (300, 6)), (sample, (40, 150)), (scattered, (200, 700))]
)
def test_objective_is_that_of_liblinear_run_to_the_end(kind, classes, settings, intercept, make, shape):
    X, y = make(*shape, classes)
    ours = kind(**settings, **intercept).fit(X, y)
    patient = {"tol": 1e-9, "max_iter": 10_000, "random_state": 0}
    theirs = getattr(svm, kind.__name__)(**settings, **intercept, **patient).fit(X, y)
    assert primal_objective(ours, X, y) <= primal_objective(theirs, X, y) * (1 + 2e-6)
    assert ours.coef_.shape == theirs.coef_.shape


@pytest.mark.parametrize(("kind", "classes", "settings"), L2_LOSSES[1:4])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_unscaled_columns_reach_the_linear_programme(kind, classes, settings, store):
    """Columns in huge units carry no penalty to speak of, which leaves a linear programme."""
    X, y = sample(300, 4, classes)
    units = np.array([1e5, 1e9, 1e6, 1e7])
    model = kind(**settings, intercept_scaling=1e6).fit(store((X + 5) * units), y)
    design, slack = np.column_stack([X, np.ones(300)]), -np.eye(300)
    if classes:
        A, b = np.hstack([(1 - 2 * y)[:, None] * design, slack]), -np.ones(300)
    else:
        A, b = np.block([[design, slack], [-design, slack]]), np.append(y, -y) + model.epsilon
    best = optimize.linprog([0] * 5 + [1] * 300, A, b, bounds=[(None, None)] * 5 + [(0, None)] * 300)
    assert lack(model, (X + 5) * units, y).sum() == pytest.approx(best.fun, rel=1e-7)


def test_penalised_intercept_far_from_the_origin_is_as_good_as_free():
    X, y = sample(200, 2, 2)
    far = np.column_stack([X, np.full(200, 1e9)])
    free = svm.SVC(kernel="linear", tol=1e-9).fit(X, y)
    assert_allclose(
        LinearSVC(loss="hinge").fit(far, y).decision_function(far), free.decision_function(X), atol=1e-4
    )


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_wide_unscaled_regression_is_the_shortest_interpolant(loss):
    X, y = sample(60, 600)
    X = (X + 3) * 10.0 ** np.linspace(0, 4, 600)
    model = LinearSVR(loss=loss).fit(X, y)
    shortest = np.linalg.lstsq(np.column_stack([X, np.ones(60)]), y)[0]
    assert_allclose(np.append(model.coef_, model.intercept_), shortest, atol=1e-6 * np.abs(shortest).max())


def text_with_a_price(unit, classes):
    """Too many rows and columns for the interior-point method."""
    rng = np.random.default_rng(0)
    words = sparse.random_array((2200, 6000), density=0.003, rng=rng)
    X, y = sample(2200, 2, classes)
    return sparse.hstack([words, (X[:, 1:] + 3) * unit], format="csr"), y


@pytest.mark.parametrize(("kind", "classes", "settings"), L2_LOSSES)
def test_one_huge_column_beside_text_is_as_good_as_unpenalised(kind, classes, settings):
    mild, wild = (text_with_a_price(unit, classes) for unit in (1e3, 1e6))
    values = [primal_objective(kind(**settings).fit(*data), *data) for data in (mild, wild)]
    assert values[1] == pytest.approx(values[0], rel=2e-6)


@pytest.mark.parametrize(("kind", "classes"), [(SVC, 2), (SVR, 0)])
@pytest.mark.parametrize("unit", [1, 1e4])
def test_linear_kernel_on_text_closes_the_duality_gap(kind, classes, unit):
    X, y = text_with_a_price(unit, classes)
    model = kind(kernel="linear").fit(X, y)
    beta, (target, lower, upper, epsilon) = all_coefficients(model, len(y)), signed_problem(model, y)
    assert np.all((lower <= beta) & (beta <= upper))
    assert abs(beta.sum()) < 1e-9
    bound = target @ beta - epsilon * np.abs(beta).sum() - np.sum((beta @ X) ** 2) / 2
    assert primal_objective(model, X, y) == pytest.approx(bound, rel=1e-5)


@given(seed=st.integers(0, 999), loss=st.sampled_from(L2_LOSSES), C=st.sampled_from([1e-3, 1, 1e3]))
def test_integer_weights_are_repeated_rows(seed, loss, C):
    kind, classes, settings = loss
    X, y = sample(40, 3, classes, seed)
    X, weight = np.round(X) * [1, 1e3, 1e-2], np.random.default_rng(seed).integers(0, 4, 40)
    repeated = X.repeat(weight, axis=0), y.repeat(weight)
    weighted, plain = kind(C=C, **settings).fit(X, y, weight), kind(C=C, **settings).fit(*repeated)
    assert primal_objective(weighted, *repeated) == pytest.approx(
        primal_objective(plain, *repeated), rel=2e-6
    )


@pytest.mark.parametrize("epsilon", [None, 0.0, 0.5])
@pytest.mark.parametrize("scaling", [np.inf, 1.0])
def test_screening_finds_the_optimum_of_all_rows(epsilon, scaling):
    X, y = sample(25_000, 3)
    rare = np.arange(len(y)) % 5000 == 0  # a column that a sample misses
    X[:, 2], y[rare] = rare * 100.0, 50.0
    cost = np.ones(len(y))
    dual = Dual.of_classes(y > 1, cost) if epsilon is None else Dual.of_numbers(y, cost, epsilon)
    primal = Primal.centred(X, dual, scaling)
    screened, whole = (solve(primal, 1e-8, unwatched) for solve in (solve_screened, solve_interior))
    value, best = (primal.value(each.theta, primal.scores(each.theta)) for each in (screened, whole))
    assert screened.certificate.converged
    assert value == pytest.approx(best, rel=1e-8)
    assert primal.gap(value, screened.theta, screened.beta) < 1e-8


@quiet_peer
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("settings", [{}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}])
def test_classes_and_their_weights_follow_liblinear(classes, settings):
    X, y = sample(120, 3, classes)
    settings = {**settings, "class_weight": {0: 3.0, 1: 0.5}, "tol": 1e-7, "random_state": 0}
    ours, theirs = LinearSVC(**settings).fit(X, y), svm.LinearSVC(**settings, max_iter=10**6).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_max_iter_is_a_limit_and_warns():
    with pytest.warns(ConvergenceWarning):
        assert LinearSVR(max_iter=3).fit(*sample(200, 3)).n_iter_ == 3


def test_l1_with_the_plain_hinge_is_refused():
    with pytest.raises(UsageError, match="squared_hinge"):
        LinearSVC(penalty="l1", loss="hinge").fit(*sample(20, 2, 2))
