"""What both random forests do: grow trees on bootstrap samples, and score the rows that each left out."""

import copy
import functools
import math
import warnings
import weakref
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from leastwise.errors import UsageError
from leastwise.learners.estimator import fitting
from leastwise.learners.parameters import BOOLEAN, NONE, Rule, integer, seed_from
from leastwise.learners.trees.decision_tree import DecisionTree
from leastwise.learners.trees.draws import bootstrap_counts
from leastwise.learners.trees.growing import grow_trees
from leastwise.learners.trees.model import Trees, join
from leastwise.learners.trees.problem import Plan, pose
from leastwise.learners.trees.shells import TreesEstimator, share
from leastwise.record import Array, Floats, Integers, require, require_array
from leastwise.rows.dask_source import gathered, is_dask, map_on_cluster
from leastwise.rows.matrix import Matrix
from leastwise.rows.source import ArrayRows

_MOST_COUNTS = 1 << 24  # trees × rows of bootstrap counts that are held at once
_PROGRESS_STEPS = 20
_CLUSTER_SHARES = 16
_OUT_OF_BAG = ("oob_score_", "oob_prediction_", "oob_decision_function_")
_tree_estimators: weakref.WeakKeyDictionary[Trees, list[Any]] = weakref.WeakKeyDictionary()


def _with_short_impurities(trees: Trees) -> Trees:
    """Impurities only describe a forest, and in float64 they would be two fifths of its size."""
    if 1e-25 < trees.impurities.max() < 1e38:
        return replace(trees, impurities=trees.impurities.astype(np.float32))
    return trees


class Forest(TreesEstimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "n_estimators": integer(1),
        "bootstrap": BOOLEAN,
        "oob_score": BOOLEAN | Rule(callable, "a function of y and predictions"),
        "max_samples": NONE | integer(1) | share(math.inf, "()"),
    }
    _tree: ClassVar[type[DecisionTree]]

    n_estimators: int
    bootstrap: bool
    oob_score: Any
    max_samples: Any
    warm_start: bool
    _seeds: Integers
    _sampling: tuple[int, int | None, Floats | None]  # rows, draws and weights

    def _draws(self, n_rows: int, weight: Floats | None) -> int | None:
        if not self.bootstrap:
            if self.max_samples is not None or self.oob_score:
                raise UsageError("max_samples and oob_score need bootstrap=True.")
            return None
        draws: Any = self.max_samples or n_rows
        if not isinstance(self.max_samples, Integral | None):
            draws = max(1, draws * (n_rows if weight is None else weight.sum()))
        if draws >= 2**31:
            raise UsageError(
                f"max_samples asks for {draws:.3g} draws for each tree. Give it as a smaller count."
            )
        return int(draws)

    def _forest_plan(self, y: Array, weight: Floats | None, n_classes: tuple[int, ...]) -> Plan:
        plan = self._plan(y, n_classes)
        # With nothing left to chance, the trees should be the one exact tree.
        exact = not self.bootstrap and plan.max_features >= self.n_features_in_
        return plan._replace(draws=self._draws(len(y), weight), exact=exact)

    def _finished(self, groups: list[Trees]) -> Trees:
        return join(groups)

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Given Dask collections, each worker gathers the rows and grows a share of the trees."""
        seeds = np.random.default_rng(seed_from(self.random_state)).integers(2**32, size=self.n_estimators)
        return (
            self._grow_on_cluster(seeds, X, y, sample_weight)
            if is_dask(X)
            else self._grow(seeds, X, y, sample_weight)
        )

    def _grow_on_cluster(self, seeds: Integers, *data: Any) -> Self:
        if self.warm_start and self.__sklearn_is_fitted__():
            raise UsageError("warm_start cannot add trees on a cluster. Pass the rows in memory.")
        twin, whole = clone(self).set_callbacks(), [gathered(part) for part in data]

        def grown(share: Integers, *given: Any) -> "Forest":
            return clone(twin).set_params(n_estimators=len(share), oob_score=False)._grow(share, *given)

        def scored(forest: "Forest", X: Any, y: Any, weight: Any) -> dict[str, Any]:
            forest._score_out_of_bag(forest._training_rows(X, y, weight, reset=False)[0])
            return {name: value for name, value in vars(forest).items() if name in _OUT_OF_BAG}

        shares = map_on_cluster(grown, np.array_split(seeds, min(len(seeds), _CLUSTER_SHARES)), *whole)
        fitted = {name: value for name, value in vars(shares[0]).items() if name not in vars(twin)}
        fitted |= {"model_": self._finished([share.model_ for share in shares]), "_seeds": seeds}
        if self.oob_score:
            joined = copy.copy(twin)
            vars(joined).update(fitted)
            fitted |= map_on_cluster(scored, [joined], *whole)[0]
        for name in (*_OUT_OF_BAG, "feature_names_in_"):
            self.__dict__.pop(name, None)
        self.__dict__.update(fitted)
        return self

    def _grow(self, seeds: Integers, X: Any, y: Any, sample_weight: Any) -> Self:
        groups = [self.model_] if self.warm_start and self.__sklearn_is_fitted__() else []
        before: Any = self._tree_names()[1] if groups else None
        rows, n_classes = self._training_rows(X, y, sample_weight, reset=not groups)
        batch = rows.without_zero_weights().whole()
        targets, kept = batch.targets(), groups[0].n_trees if groups else 0
        if groups and (
            self.n_outputs_ != targets.shape[1] or not np.array_equal(before, self._tree_names()[1])
        ):
            raise UsageError("With warm_start, y must have the outputs and classes of the first fit.")
        if self.n_estimators < kept:
            raise UsageError(
                f"With warm_start, n_estimators must be at least the {kept} trees already grown."
            )
        if self.n_estimators == kept:
            warnings.warn("Warm-start fitting without increasing n_estimators grows no trees.", stacklevel=4)

        plan = self._forest_plan(targets, batch.weight, n_classes)
        problem = pose(batch.X, targets, batch.weight, n_classes, plan)
        if groups:
            seeds[:kept] = self._seeds
        step = -(-len(seeds) // _PROGRESS_STEPS) if "_watch" in self.__dict__ else len(seeds)
        for first in range(kept, len(seeds), step):
            groups.append(_with_short_impurities(grow_trees(problem, seeds[first : first + step])))
            if self._progress(functools.partial(self._finished, groups.copy())):
                break
        self.model_ = self._finished(groups)
        self._seeds = seeds[: self.model_.n_trees]
        self._sampling = rows.n_rows, plan.draws, rows.weight
        for name in _OUT_OF_BAG:
            self.__dict__.pop(name, None)
        if self.oob_score:
            self._score_out_of_bag(rows)
        return self

    def _counts(self, seeds: Integers) -> Integers:
        """Trees × training rows: how often each tree drew each row."""
        n_rows, draws, weight = self._sampling
        counts = np.zeros((len(seeds), n_rows), np.int32)
        used = slice(None) if weight is None else weight > 0
        positive = None if weight is None else weight[used]
        size = n_rows if positive is None else len(positive)
        counts[:, used] = 1 if draws is None else bootstrap_counts(seeds, size, draws, positive)
        return counts

    def _out_of_bag_means(self, X: Matrix) -> Floats:
        """NaN for a row that every tree drew."""
        every = max(1, _MOST_COUNTS // X.shape[0])
        sums, voters = np.zeros((X.shape[0], self.model_.values.shape[1])), np.zeros((X.shape[0], 1))
        for number, group in enumerate(self.model_.split(every)):
            drawn = self._counts(self._seeds[number * every :][:every]) > 0
            sums += group.sums(X, skip=drawn)
            voters[:, 0] += len(drawn) - drawn.sum(axis=0)
        return sums / np.where(voters > 0, voters, np.nan)

    def _keep_out_of_bag(self, means: Floats) -> None:
        raise NotImplementedError

    def _default_score(self, truth: Array, predicted: Array) -> float:
        raise NotImplementedError

    def _score_out_of_bag(self, rows: ArrayRows) -> None:
        batch = rows.whole()
        means = self._out_of_bag_means(batch.X)
        self._keep_out_of_bag(means)
        scored = ~np.isnan(means[:, 0]) & (batch.weights() > 0)
        if not scored.any():
            warnings.warn("No row was ever out of bag, so oob_score_ is NaN. Grow more trees.", stacklevel=5)
            self.oob_score_ = math.nan
            return
        predicted = self.model_.decide(means[scored])
        score = self.oob_score if callable(self.oob_score) else self._default_score
        self.oob_score_ = score(batch.targets()[scored].reshape(predicted.shape), predicted)

    @property
    def estimators_samples_(self) -> list[Integers]:
        """For each tree, the rows that it drew, each as often as it was drawn."""
        self._fitted()
        rows = np.arange(self._sampling[0], dtype=np.int32)
        return [np.repeat(rows, self._counts(seed)[0]) for seed in self._seeds[:, None]]

    @property
    def estimator_(self) -> DecisionTree:
        self._fitted()
        return self._tree()

    @property
    def estimators_(self) -> list[Any]:
        """Each tree as an estimator. As in scikit-learn, its classes are places in the forest's."""
        model = self._fitted()
        if model not in _tree_estimators:
            state = self._tree().__dict__
            shared = state.keys() - {"class_weight"} | {"n_features_in_", "is_categorical_", "categories_"}
            state |= {name: value for name, value in vars(self).items() if name in shared}
            state |= {"max_features_": self._columns_per_split(), "_names": self._tree_names()}
            if codes := [np.arange(float(count)) for count in model.n_classes]:
                state["classes_"] = codes if len(codes) > 1 else codes[0]
            trees = [self._tree() for _ in range(model.n_trees)]
            for tree, member, seed in zip(trees, model.split(), self._seeds.tolist(), strict=True):
                tree.__dict__.update(state, model_=replace(member, vote=False), random_state=seed)
            _tree_estimators[model] = trees
        return _tree_estimators[model]

    @estimators_.setter
    def estimators_(self, trees: list[Any]) -> None:
        members = [tree.model_ for tree in trees]
        shapes = {(m.n_features, m.n_classes, m.values.shape[1]) for m in [self._fitted(), *members]}
        if len(shapes) > 1 or not members:
            raise UsageError("estimators_ needs at least one tree, all for the forest's columns and classes.")
        self._seeds = np.array([seed_from(tree.random_state) for tree in trees])
        self.model_ = self._finished(members)

    def __len__(self) -> int:
        return self._fitted().n_trees

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def apply(self, X: Any) -> Integers:
        """Rows × trees: the leaf that each row reaches in each tree."""
        return self._fitted().leaves(self._query(X))

    def decision_path(self, X: Any) -> tuple[Any, Integers]:
        """A sparse indicator of the nodes that each row passes, and where each tree's columns begin."""
        leaves = self.apply(X).T
        paths = [tree.view.paths(ends) for tree, ends in zip(self.model_.split(), leaves, strict=True)]
        return sparse.hstack(paths, format="csr"), np.append(0, self.model_.ends)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            n_rows, draws, weight = self._sampling
            require_array(self._seeds, np.int64, self.model_.n_trees)
            require(type(n_rows) is int and n_rows > 0 and 0 < (draws or 1) < 2**31, "a size of sample")
            if weight is not None:
                require_array(weight, np.float64, n_rows)
                require((weight > 0).any(), "a positive weight")
