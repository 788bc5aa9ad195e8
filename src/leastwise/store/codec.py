"""One walk that turns records and estimators into JSON and arrays, and one that turns them back.

None, booleans, integers, finite floats, text and lists stand as themselves. Anything else is an
object with one key, which names its kind.
"""

import dataclasses
import datetime
import math
import sys
import types
import typing
from typing import Any

import numpy as np

from leastwise.errors import UsageError
from leastwise.record import Array, Record, require
from leastwise.rows.matrix import Sparse, readonly
from leastwise.store.registry import estimator_class, record_class

# Parameters that only steer a fit. They may hold any object, which is then saved as None.
_STEERING = {"cv", "scoring", "random_state"}


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """The JSON form of a value. Its numeric arrays are added to `arrays`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    def named(items: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays) for name, item in items.items()}

    kind = type(value)
    if isinstance(value, np.generic):
        return encode(value.item(), arrays)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return {"labels": [value.dtype.kind, value.shape, each(value.ravel().tolist())]}
        if value.dtype.kind in "Mm":
            return {"times": [value.dtype.name, encode(value.astype(np.int64), arrays)]}
        if value.dtype.kind in "fiub":
            key = str(len(arrays))
            # safetensors writes the buffer as it lies, so any other order would be silently scrambled.
            arrays[key] = np.asarray(value, dtype=value.dtype.newbyteorder("<"), order="C")
            return {"array": key}
    if kind is list:
        return each(value)
    if kind in (tuple, range):
        return {"tuple": each(value)}
    if kind is dict:
        return {"dict": [each(pair) for pair in value.items()]}
    if kind in (datetime.date, datetime.datetime):
        return {kind.__name__: value.isoformat()}
    if kind is record_class(kind.__name__):
        names = Sparse._fields if kind is Sparse else [field.name for field in dataclasses.fields(value)]
        return {"record": [kind.__name__, named({name: getattr(value, name) for name in names})]}
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return {"sparse": encode(Sparse.of(value), arrays)}
    if hasattr(value, "get_params") and kind is estimator_class(kind.__name__):
        return {"estimator": [kind.__name__, named(_state(value))]}
    raise UsageError(
        f"A model file cannot hold a {kind.__module__}.{kind.__qualname__}: it stores only leastwise's own "
        "models and plain data, never code. Use pickle or joblib for this one."
    )


def _state(estimator: Any) -> dict[str, Any]:
    state = {
        name: value for name, value in vars(estimator).items() if not name.startswith(("_skl_", "_metadata_"))
    }
    for name in _STEERING & state.keys():
        if not isinstance(state[name], int | np.integer | str):
            state[name] = None
    return state


def _matches(value: Any, hint: Any) -> bool:
    """Whether a value has the type that a record's field declares."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_matches(value, option) for option in arguments)
    if origin is typing.Literal:
        return not isinstance(value, np.ndarray) and value in arguments
    kind = origin or hint
    if kind is Any or not isinstance(kind, type) or typing.Protocol in kind.__bases__:
        return True
    allowed: Any = (int, float) if kind is float else kind
    if not isinstance(value, allowed):
        return False
    if origin is dict:
        return all(
            _matches(key, arguments[0]) and _matches(item, arguments[1]) for key, item in value.items()
        )
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return all(_matches(item, arguments[0]) for item in value)
    return origin is not tuple or (len(value) == len(arguments) and all(map(_matches, value, arguments)))


def _record(name: str, fields: dict[str, Any]) -> Record | Sparse:
    kind = record_class(name)
    require(kind is not None, f"a known kind of record, not {name!r}")
    if kind is Sparse:
        fields = {
            key: readonly(part) if isinstance(part, np.ndarray) else part for key, part in fields.items()
        }
    record = kind(**fields)
    hints = typing.get_type_hints(kind)
    for field, value in fields.items():
        require(_matches(value, hints[field]), f"another type of value in {name}.{field}")
    record.check()
    return record


def _estimator(name: str, state: dict[str, Any]) -> Any:
    kind = estimator_class(name)
    require(kind is not None, f"a known kind of estimator, not {name!r}")
    require(
        not any(callable(getattr(kind, key, None)) for key in state), "data, not a replacement for a method"
    )
    estimator = kind.__new__(kind)
    vars(estimator).update(state)
    estimator.get_params(deep=False)
    estimator._check_loaded()
    return estimator


def decode(node: Any, arrays: dict[str, Array]) -> Any:
    """The reverse of `encode`, checking each record and estimator as it is built."""

    def each(nodes: Any) -> list[Any]:
        return [decode(item, arrays) for item in nodes]

    match node:
        case list():
            return each(node)
        case {"float": str(text)}:
            return float(text)
        case {"array": str(key)}:
            return arrays[key]
        case {"labels": ["O" | "U" as kind, list(shape), list(items)]}:
            labels = np.fromiter(each(items), object, len(items)).reshape(shape)
            return labels if kind == "O" else labels.astype(str)
        case {"times": [str(unit), ticks]} if unit.startswith(("datetime64", "timedelta64")):
            return decode(ticks, arrays).astype(unit)
        case {"tuple": list(items)}:
            return tuple(each(items))
        case {"dict": list(pairs)}:
            return dict(each(pairs))
        case {"date": str(text)}:
            return datetime.date.fromisoformat(text)
        case {"datetime": str(text)}:
            return datetime.datetime.fromisoformat(text)
        case {"sparse": record}:
            return decode(record, arrays).to_scipy()
        case {"record": [str(name), dict(fields)]}:
            return _record(name, dict(zip(fields, each(fields.values()), strict=True)))
        case {"estimator": [str(name), dict(state)]}:
            return _estimator(name, dict(zip(state, each(state.values()), strict=True)))
        case dict():
            raise ValueError(f"expected a known kind of value, not {list(node)[:3]}")
    return node
