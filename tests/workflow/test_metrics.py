import numpy as np
import pytest
from sklearn import metrics as reference

from leastwise.tables.schema import ColumnType
from leastwise.workflow.supervised.calibration import calibration_of
from leastwise.workflow.supervised.metrics import METRICS, Outcomes, metric_named
from leastwise.workflow.supervised.scorecard import scorecard_of
from leastwise.workflow.supervised.target import Target


def target_with(classes):
    return Target(ColumnType("y", "category" if classes else "number"), tuple("abcd"[:classes]))


def outcomes_with(classes, n, random, weighted=True):
    weight = random.uniform(0.2, 3, n) if weighted else np.ones(n)
    if not classes:
        truth = random.normal(size=n)
        return Outcomes(truth, 0.7 * truth + random.normal(0, 0.5, n), weight, np.arange(n))
    odds = np.exp(random.integers(0, 4, (n, classes)))  # with many ties
    p = odds / odds.sum(axis=1, keepdims=True)
    truth = (random.random((n, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Outcomes(truth, p, weight, np.arange(n))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_scores_equal_scikit_learns(classes):
    target, outcomes = target_with(classes), outcomes_with(classes, 300, np.random.default_rng(0))
    y, p, weights = outcomes.truth, outcomes.predicted, {"sample_weight": outcomes.weight}
    if classes:
        called, mean = target.decide(p), {"average": "binary" if classes == 2 else "macro", **weights}
        expected = {
            "log_loss": reference.log_loss(y, p, **weights),
            "auc": reference.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr", **weights),
            "accuracy": reference.accuracy_score(y, called, **weights),
            "balanced_accuracy": reference.balanced_accuracy_score(y, called, **weights),
            "precision": reference.precision_score(y, called, **mean),
            "recall": reference.recall_score(y, called, **mean),
            "f1": reference.f1_score(y, called, **mean),
        }
    else:
        expected = {
            "rmse": reference.root_mean_squared_error(y, p, **weights),
            "mae": reference.mean_absolute_error(y, p, **weights),
            "mse": reference.mean_squared_error(y, p, **weights),
            "r2": reference.r2_score(y, p, **weights),
        }
    found = {metric.name: metric.measure(outcomes, target).value for metric in METRICS[target.task]}
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_influence_is_the_derivative_with_respect_to_a_rows_weight(classes):
    target, outcomes = target_with(classes), outcomes_with(classes, 60, np.random.default_rng(1))
    direction = np.random.default_rng(2).normal(size=60)
    for metric in METRICS[target.task]:
        up, down = (
            metric.measure(outcomes._replace(weight=outcomes.weight * (1 + step * direction)), target).value
            for step in (1e-6, -1e-6)
        )
        assert metric.measure(outcomes, target).influence @ direction == pytest.approx(
            (up - down) / 2e-6, abs=1e-7
        )


@pytest.mark.parametrize("classes", [0, 2])
def test_intervals_hold_the_true_score_95_times_in_100(classes):
    target, random = target_with(classes), np.random.default_rng(3)
    everyone = outcomes_with(classes, 200_000, random, weighted=False)
    samples = [
        everyone.take(random.integers(0, 200_000, 150))._replace(cluster=np.arange(150)) for _ in range(400)
    ]
    for metric in METRICS[target.task]:
        truth = metric.measure(everyone, target).value
        ends = np.array([metric.interval(metric.measure(one, target), one.cluster, 150) for one in samples])
        assert 0.915 <= np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) <= 0.985, metric.name


def test_copies_in_one_cluster_do_not_narrow_an_interval():
    target, once = target_with(0), outcomes_with(0, 80, np.random.default_rng(4))
    metric, thrice = metric_named("rmse", target), once.merge(once).merge(once)
    widths = [metric.interval(metric.measure(one, target), one.cluster, 80) for one in (once, thrice)]
    assert widths[0] == pytest.approx(widths[1])


def test_a_perfect_score_on_few_rows_is_not_called_certain():
    truth = np.repeat([0, 1], [50, 4])
    outcomes = Outcomes(truth, np.eye(2)[truth], np.ones(54), np.arange(54))
    card = scorecard_of(outcomes, outcomes._replace(predicted=np.full((54, 2), 0.5)), target_with(2))
    assert card["recall"].value == 1
    assert card["recall"].low < 0.55 < 0.9 < card["accuracy"].low < 0.95


def test_bends_follow_a_curve_that_no_line_can_and_keep_the_order():
    random = np.random.default_rng(6)
    odds = np.sort(random.normal(0, 2, 20_000))
    p = 1 / (1 + np.exp(-odds))
    truth, raw = 1 * (random.random(len(p)) < p), np.column_stack([0 * odds, np.tanh(odds) + odds / 10])
    straight, bent = (
        calibration_of(raw, truth, np.ones(len(p)), target_with(2), len(p), freedom).apply(
            raw, target_with(2)
        )[:, 1]
        for freedom in ("straight", "bent")
    )
    assert np.abs(bent - p).mean() < 0.01 < 0.025 < np.abs(straight - p).mean()
    assert (np.diff(bent) > 0).all()


def test_calibration_undoes_overconfidence_and_never_reverses_a_model():
    target, (truth, p, weight, _) = target_with(3), outcomes_with(3, 20_000, np.random.default_rng(5))
    distorted = 4 * np.log(p) + [1, 0, -2]
    calibration = calibration_of(distorted, truth, weight, target, len(truth))
    assert calibration.slope == pytest.approx(0.25, rel=0.03)
    assert np.abs(calibration.apply(distorted, target) - p).max() < 0.02
    assert 0 < calibration_of(-np.log(p), truth, weight, target, len(truth)).slope < 0.01
