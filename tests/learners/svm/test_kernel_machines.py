import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise
from leastwise import SVC, SVR
from leastwise.compute import threads
from leastwise.errors import DataError
from tests.learners.svm import truth
from tests.learners.svm.truth import sample, scattered, violation

BOTH = pytest.mark.parametrize(("kind", "classes"), [(SVC, 2), (SVR, 0)])


def decide(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@BOTH
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("C", [0.01, 1, 1000])
@pytest.mark.filterwarnings("ignore:Solver terminated early")
def test_dual_objective_is_at_least_that_of_libsvm(kind, classes, kernel, C):
    X, y = sample(150, 4, classes)
    settings = {"kernel": kernel, "C": C, "coef0": 1.0}
    theirs = getattr(svm, kind.__name__)(**settings, max_iter=100_000).fit(X, y)
    ours = kind(**settings).fit(X, y)
    assert truth.dual_objective(ours, X, y) >= truth.dual_objective(theirs, X, y) * (1 - 1e-6)
    assert violation(ours, X, y) <= 1e-3


@BOTH
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((3000, 5), {}),
        ((3000, 5), {"tol": 1e-8}),  # beyond float32
        ((1500, 5), {"C": 100}),
        ((1500, 2), {"C": 1e6, "gamma": 0.05}),  # decomposition stalls
        ((1500, 5), {"kernel": "poly", "C": 1000}),
        ((1500, 5), {"kernel": "sigmoid", "coef0": -0.5}),
        ((900, 150), {"C": 10}),  # rows of the kernel are remembered
        ((20_000, 2), {"kernel": "linear", "C": 0.01}),
    ],
)
def test_optimality_conditions_hold_with_weights(kind, classes, shape, settings):
    X, y = sample(*shape, classes)
    weight = np.random.default_rng(1).choice([0, 0.5, 1, 3], len(y))
    model = kind(**settings).fit(X, y, weight)
    if model.kernel == "linear":  # its kernel matrix would not fit
        beta = truth.all_coefficients(model, len(y))
        target, _, _, epsilon = truth.signed_problem(model, y)
        bound = target @ beta - epsilon * np.abs(beta).sum() - np.sum((beta @ X) ** 2) / 2
        value = np.sum(model.coef_**2) / 2 + model.C * weight @ truth.lack(model, X, y)
        assert value == pytest.approx(bound, rel=1e-7)
    else:
        assert violation(model, X, y, weight) <= model.tol


@given(
    n=st.integers(2, 60),
    seed=st.integers(0, 999),
    kernel=st.sampled_from(["rbf", "poly", "linear", "sigmoid"]),
    C=st.sampled_from([1e-4, 1, 1e3]),
    kind=st.sampled_from([SVC, SVR]),
)
def test_duplicates_and_contradictions_reach_the_optimum(n, seed, kernel, C, kind):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 3, (n, 2)) * 1.0, rng.permutation(np.arange(n) % 2)
    assert violation(kind(kernel=kernel, C=C).fit(X, y), X, y) <= 1e-3


@BOTH
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "sigmoid"])
def test_sparse_rows_meet_the_conditions_and_predict_like_dense(kind, classes, kernel):
    X, y = scattered(700, 300, classes)
    model = kind(kernel=kernel, coef0=0.3).fit(X, y)
    assert violation(model, X, y) <= 1e-3
    assert sparse.issparse(model.support_vectors_)
    expected = truth.kernel_matrix(model, X, X) @ truth.all_coefficients(model, 700) + model.intercept_
    for queries in (X, X.toarray()):
        assert_allclose(decide(model, queries), expected, atol=1e-7)


@BOTH
@pytest.mark.parametrize("scale", [1e4, 1e9])
def test_linear_kernel_is_unmoved_by_units_and_offsets(kind, classes, scale):
    """Stretching a column all but lifts its penalty, so the fit at a mild stretch bounds the optimum."""
    X, y = sample(400, 3, classes)
    mild = kind(kernel="linear").fit(X * [1e3, 1, 1], y)
    wild_X = X * [scale, 1, 1] + 1e6
    wild = kind(kernel="linear").fit(wild_X, y)
    assert truth.primal_objective(wild, wild_X, y) == pytest.approx(
        truth.primal_objective(mild, X * [1e3, 1, 1], y), rel=1e-7
    )


def test_narrow_gaussian_on_timestamps_keeps_its_digits():
    rng = np.random.default_rng(0)
    X = (1.7e9 + np.repeat(rng.integers(0, 10**8, 20), 5) + rng.normal(size=100))[:, None]
    y = rng.normal(size=100)
    model = SVR(gamma=1.0).fit(X, y)
    assert violation(model, X, y) <= 1e-3
    expected = truth.kernel_matrix(model, X, X) @ truth.all_coefficients(model, 100) + model.intercept_
    assert_allclose(model.predict(X), expected, atol=1e-6)


def test_regression_on_a_tiny_target_is_the_scaled_regression():
    X, y = sample(600, 3)
    tiny = SVR(C=1e-6, epsilon=1e-7).fit(X, y * 1e-6 + 5)
    assert_allclose((tiny.predict(X) - 5) * 1e6, SVR().fit(X, y).predict(X), atol=5e-3)


def test_constant_target_needs_no_vectors():
    X, _ = sample(30, 3)
    model = SVR().fit(X, np.full(30, 7.0))
    assert model.support_vectors_.shape == (0, 3)
    assert_array_equal(model.predict(X), 7.0)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_attributes_and_decisions_are_those_of_scikit_learn(classes, kernel):
    X, y = sample(200, 4, classes)
    settings = {"kernel": kernel, "tol": 1e-9, "class_weight": {0: 2.0}}
    ours, theirs = SVC(**settings).fit(X, y), svm.SVC(**settings).fit(X, y)
    for name in ["support_", "n_support_", "support_vectors_", "class_weight_", "shape_fit_", "fit_status_"]:
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    for change in ({}, {"break_ties": True}, {"break_ties": False, "decision_function_shape": "ovo"}):
        ours.set_params(**change), theirs.set_params(**change)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_precomputed_and_callable_kernels_equal_the_named_one(classes):
    X, y = sample(700, 3, classes)
    weight = np.arange(700) % 3
    named = SVC(gamma=0.5, tol=1e-7).fit(X, y, weight)
    matrix, expected = truth.kernel_matrix(named, X, X), named.decision_function(X[:50])
    given = SVC(kernel="precomputed", tol=1e-7).fit(matrix, y, weight)
    assert_allclose(given.decision_function(matrix[:50]), expected, atol=1e-5)
    words = [str(row) for row in range(700)]
    by_name = SVC(kernel=lambda a, b: matrix[np.ix_(np.int_(a), np.int_(b))], tol=1e-7).fit(words, y, weight)
    assert_allclose(by_name.decision_function(words[:50]), expected, atol=1e-5)
    with pytest.raises(DataError, match="square"):
        given.fit(matrix[:, :5], y)


@pytest.mark.parametrize(
    ("make", "shape"), [(sample, (900, 4)), (sample, (700, 400)), (scattered, (700, 300))]
)
def test_each_of_many_pairs_is_the_machine_of_its_two_classes(make, shape):
    X, y = make(*shape, 6)
    settings = {"gamma": 1 / shape[1], "tol": 1e-6, "decision_function_shape": "ovo"}
    decisions = SVC(**settings).fit(X, y).decision_function(X[:40])
    for column, pair in [(0, (0, 1)), (7, (1, 4)), (14, (4, 5))]:
        rows = np.isin(y, pair)
        alone = SVC(**settings).fit(X[rows], y[rows] == pair[0])
        assert_allclose(decisions[:, column], alone.decision_function(X[:40]), atol=1e-5)


def test_labels_found_in_float32_are_those_of_float64():
    X, y = sample(2000, 5, 2)
    model = SVC(C=30).fit(X, y)
    inside, outside = (X[model.predict(X) == side][:500] for side in (0, 1))
    for _ in range(30):  # close in on the boundary, to well within the rounding of float32
        middle = (inside + outside) / 2
        beyond = (model.decision_function(middle) > 0)[:, None]
        inside, outside = np.where(beyond, inside, middle), np.where(beyond, middle, outside)
    assert_array_equal(model.predict(np.vstack([inside, outside])), np.repeat([0, 1], 500))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_are_near_those_of_libsvm(classes, kernel):
    X, y = sample(800, 3, classes)
    ours, theirs = (
        kind(kernel=kernel, probability=True, random_state=0).fit(X, y) for kind in (SVC, svm.SVC)
    )
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.01
    assert_allclose(ours.predict_proba(X).sum(axis=1), 1)
    same_sigmoids = replace(ours.model_, sigmoids=np.column_stack([theirs.probA_, theirs.probB_]))
    assert_allclose(same_sigmoids.probabilities(X), theirs.predict_proba(X), atol=6e-3)


def test_probabilities_must_have_been_fitted():
    model = SVC().fit(*sample(30, 2, 2))
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError):
        model.set_params(probability=True).predict_proba([[0, 0]])


def test_class_without_weight_is_never_predicted():
    X, y = sample(90, 2, 3)
    model = SVC(probability=True, random_state=0).fit(X, y, y != 1)
    assert_array_equal(model.predict(X), SVC().fit(X[y != 1], y[y != 1]).predict(X))
    assert model.predict_proba(X)[:, 1].max() < 1e-6


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_infinite_c_gives_the_hard_margin(kernel):
    X, _ = sample(200, 2)
    y = (X[:, 0] > 0.1).astype(int)
    margins = (2 * y - 1) * SVC(kernel=kernel, C=np.inf).fit(X, y).decision_function(X)
    assert margins.min() == pytest.approx(1, abs=1e-3)


def test_max_iter_is_a_limit_and_warns():
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=5).fit(*sample(1000, 3, 2))
    assert (model.n_iter_[0], model.fit_status_) == (5, 1)


@pytest.mark.parametrize("settings", [{}, {"kernel": "poly", "gamma": 1.0}])
def test_overflow_is_refused(settings):
    X, y = sample(20, 2, 2)
    with pytest.raises(DataError, match="overflows"):
        SVC(**settings).fit(X * 1e160, y)


@pytest.mark.parametrize("classes", [2, 6])
def test_threads_do_not_change_a_large_fit(classes):
    X, y = sample(4000, 8, classes)

    def decisions(count):
        with threads.using_threads(count):
            return SVC().fit(X, y).decision_function(X)

    assert_array_equal(decisions(1), decisions(3))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_every_form_of_model_survives_saving(kernel, tmp_path):
    X, y = scattered(80, 300, 3)
    X = (X @ X.T).toarray() if kernel == "precomputed" else X
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y)
    expected = model.predict_proba(X)
    leastwise.save(model, tmp_path / "model.lw")
    for copy in (leastwise.load(tmp_path / "model.lw"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), expected)


def test_record_whose_parts_disagree_is_refused():
    model = SVC().fit(*sample(60, 3, 3)).model_
    model.check()
    for change in (
        {"counts": model.counts + 1},
        {"vectors": model.vectors[:, :2]},
        {"dual_coef": model.dual_coef[:, 1:]},
        {"kernel": replace(model.kernel, name="precomputed")},
    ):
        with pytest.raises(ValueError, match="expected"):
            replace(model, **change).check()


def test_letter_recognition(public_data):
    table = np.loadtxt(public_data / "tables" / "letter-recognition.data", str, delimiter=",")
    folds, model = KFold(5, shuffle=True, random_state=0), make_pipeline(StandardScaler(), SVC(C=10))
    assert cross_val_score(model, table[:, 1:].astype(float), table[:, 0], cv=folds).mean() >= 0.97
