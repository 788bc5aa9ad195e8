"""Random forests (Breiman, 2001): trees grown on bootstrap samples, each split among a few random columns."""

from dataclasses import replace
from typing import Any, ClassVar

from sklearn.metrics import r2_score

from leastwise.learners.parameters import Rule, one_of
from leastwise.learners.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from leastwise.learners.trees.forest import Forest
from leastwise.learners.trees.model import Trees
from leastwise.learners.trees.problem import Plan
from leastwise.learners.trees.shells import TreesClassifier, TreesRegressor
from leastwise.record import Array, Floats


class RandomForestClassifier(Forest, TreesClassifier):
    """A forest that averages its trees' probabilities or, with `voting="hard"`, counts their votes.

    It takes missing values and categorical columns as `DecisionTreeClassifier` does. Weights are the
    rows' chances in the bootstrap. A row that is never out of bag has NaN in `oob_decision_function_`,
    and is left out of `oob_score_`.
    """

    _tree = DecisionTreeClassifier
    _rules: ClassVar[dict[str, Rule]] = {
        "voting": one_of("soft", "hard"),
        "class_weight": TreesClassifier._rules["class_weight"] | one_of("balanced_subsample"),
    }
    voting: str

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        voting: str = "soft",
    ) -> None:
        self._keep(locals())

    def _class_weight(self) -> Any:
        if self.class_weight != "balanced_subsample":
            return self.class_weight
        return None if self.bootstrap else "balanced"

    def _forest_plan(self, y: Array, weight: Floats | None, n_classes: tuple[int, ...]) -> Plan:
        plan = super()._forest_plan(y, weight, n_classes)
        return plan._replace(balance_draws=self.class_weight == "balanced_subsample")

    def _finished(self, groups: list[Trees]) -> Trees:
        return replace(super()._finished(groups), vote=self.voting == "hard")

    def _keep_out_of_bag(self, means: Floats) -> None:
        counts = self.model_.n_classes
        self.oob_decision_function_: Any = means if len(counts) == 1 else self.model_.by_output(means)
        if len(counts) > 1 and len(set(counts)) == 1:
            self.oob_decision_function_ = means.reshape(len(means), len(counts), -1).transpose(0, 2, 1)

    def _default_score(self, truth: Array, predicted: Array) -> float:
        return float((truth == predicted).reshape(len(truth), -1).all(axis=1).mean())


class RandomForestRegressor(Forest, TreesRegressor):
    """A forest that averages its trees' predictions.

    It takes missing values and categorical columns as `DecisionTreeClassifier` does. Weights are the
    rows' chances in the bootstrap. A row that is never out of bag has NaN in `oob_prediction_`, and is
    left out of `oob_score_`.
    """

    _tree = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())

    def _keep_out_of_bag(self, means: Floats) -> None:
        self.oob_prediction_ = self.model_.decide(means)

    def _default_score(self, truth: Array, predicted: Array) -> float:
        return float(r2_score(truth, predicted))
