"""Decision trees: CART, with every cut of every column tried (Breiman, Friedman, Olshen and Stone, 1984)."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from leastwise.learners.estimator import fitting
from leastwise.learners.parameters import Rule, one_of, seed_from
from leastwise.learners.trees.growing import grow_trees
from leastwise.learners.trees.problem import pose
from leastwise.learners.trees.pruning import pruning_path
from leastwise.learners.trees.shells import TreesClassifier, TreesEstimator, TreesRegressor
from leastwise.learners.trees.view import TreeView
from leastwise.record import Integers


class DecisionTree(TreesEstimator):
    _rules: ClassVar[dict[str, Rule]] = {"splitter": one_of("best", "random")}
    splitter: str

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows, n_classes = self._training_rows(X, y, sample_weight, reset=True)
        batch = rows.without_zero_weights().whole()
        plan = self._plan(batch.targets(), n_classes)._replace(random_cuts=self.splitter == "random")
        problem = pose(batch.X, batch.targets(), batch.weight, n_classes, plan)
        self.model_ = grow_trees(problem, np.array([seed_from(self.random_state) % 2**63]))
        self.max_features_ = plan.max_features
        self.__dict__.pop("_names", None)
        return self

    @property
    def tree_(self) -> TreeView:
        return self._fitted().view

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return len(self._fitted().leaf_counts)

    def apply(self, X: Any) -> Integers:
        """The leaf that each row reaches."""
        return self._fitted().leaves(self._query(X))[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse indicator, rows × nodes, of the nodes that each row passes."""
        return self.tree_.paths(self.apply(X))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which pruning removes more of the full tree, and its leaves' `impurities`."""
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        weights = tree.weighted_n_node_samples
        alphas, impurities = pruning_path(tree.children_left, tree.impurity * (weights / weights[0]))
        return Bunch(ccp_alphas=alphas, impurities=impurities)


class DecisionTreeClassifier(DecisionTree, TreesClassifier):
    """A tree whose splits greedily lower Gini impurity or entropy.

    Missing values and categorical columns are split as they are. `categorical_features` is
    "from_dtype" (a data frame's categorical and text columns), None, or names, places or a mask.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())


class DecisionTreeRegressor(DecisionTree, TreesRegressor):
    """A tree whose splits greedily lower squared error, absolute error or Poisson deviance.

    It takes missing values and categorical columns as `DecisionTreeClassifier` does.
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
    ) -> None:
        self._keep(locals())
