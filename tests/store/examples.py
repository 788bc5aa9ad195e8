"""A small saved file of each kind. `python -m tests.store.examples` writes those that this format lacks.

A file that has been released is never written again: later code must still open it and give its outputs.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np

import leastwise
from leastwise.store.file import FORMAT_VERSION
from leastwise.workflow.result import SavedModel
from leastwise.workflow.supervised.families import FAMILIES
from tests.learners.estimators import NAMES, SETTINGS, make, output, table_for

SAVED = Path(__file__).parent / "saved"
_SMALL = {"n_estimators": 3, "hidden_layer_sizes": (4,), "max_depth": 3}


def table():
    random = np.random.default_rng(0)
    x, town = random.normal(size=60).round(2), random.choice(["Ayr", "Bath", "Cork"], 60)
    words = [" ".join(random.choice(["fine", "poor", "quick", "slow", "new"], 7)) for _ in x]
    day = np.datetime64("2024-01-01") + random.integers(20, size=60)
    y = (x + (town == "Bath") + random.normal(0, 0.5, 60)).round(2)
    return {"x": np.where(x > 1.5, np.nan, x), "town": town, "day": day, "note": words, "y": y, "high": y > 0}


def _estimator(name):
    estimator = make(name)
    small = {key: _SMALL[key] for key in _SMALL.keys() & estimator.get_params(deep=False).keys()}
    if "estimator" in estimator.get_params() and name not in SETTINGS:
        small["estimator"] = leastwise.GaussianNB() if "Classifier" in name else leastwise.Ridge()
    return estimator.set_params(**small).fit(*table_for(estimator, 40))


def _trained(family, target):
    drop = ["high" if target == "y" else "y", *["note"] * (family != "ridge")]
    settings = {"forest": {"n_estimators": 3}, "mlp": {"hidden_layer_sizes": (4,)}}.get(family, {})
    reading = leastwise.ReadOptions(drop=drop)
    return leastwise.train(table(), target, model=family, settings=settings, reading=reading)


def _fitted_q():
    states, actions = np.arange(12.0)[:, None] % 3, np.arange(12) % 2
    learner = leastwise.FittedQIteration(leastwise.DecisionTreeRegressor(random_state=0))
    return learner.fit(
        states, actions, 1.0 * (actions == states[:, 0] % 2), (states + 1) % 3, np.ones(12, bool)
    )


def _q_learning():
    import gymnasium

    return leastwise.QLearning(n_episodes=50, random_state=0).fit(gymnasium.make("FrozenLake-v1"))


MAKERS = {name: partial(_estimator, name) for name in NAMES} | {
    "Apriori": lambda: leastwise.Apriori(0.4).fit([["a", "b"], ["a", "b", "c"], ["c"], ["a"]]),
    "FittedQIteration": _fitted_q,
    "QLearning": _q_learning,
    "cluster": lambda: leastwise.cluster(table(), 2),
    "reduce": lambda: leastwise.reduce(table(), 2),
}
for _family in FAMILIES:
    for _target, _title in zip(("y", "high"), _family.titles, strict=True):
        if _title:
            MAKERS[f"train-{_family.name}-{_target}"] = partial(_trained, _family.name, _target)


def outputs(model, inputs):
    if isinstance(model, SavedModel):
        interval = 0.8 if getattr(model, "intervals", None) else None
        return (
            model.predict(inputs, interval=interval)
            .frame.drop("prediction" if interval is None else [], strict=False)
            .to_numpy()
        )
    if isinstance(model, leastwise.Apriori):
        return model.rules()["confidence"].to_numpy()
    return output(model, np.array(inputs))


def _inputs(model):
    if isinstance(model, SavedModel):
        days, notes = ["2024-01-05", "2024-02-01"], ["fine and quick", "slow"]
        return {
            "x": [0.3, None],
            "town": ["Bath", "Zug"],
            "day": days,
            "note": notes,
            "y": [1, 0],
            "high": [True, False],
        }
    if isinstance(model, leastwise.QLearning):
        return [0, 4, 14]
    if isinstance(model, leastwise.FittedQIteration):
        return [[0.0], [1.0]]
    return table_for(model, 40)[0][:3].tolist()


def main():
    folder = SAVED / str(FORMAT_VERSION)
    folder.mkdir(parents=True, exist_ok=True)
    for name, maker in MAKERS.items():
        if not (path := folder / f"{name}.lw").exists():
            leastwise.save(model := maker(), path)
            inputs = _inputs(model)
            record = {"inputs": inputs, "outputs": outputs(model, inputs).tolist()}
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
