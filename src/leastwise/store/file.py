"""The `.lw` file: a safetensors file whose metadata holds a version, the structure and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Record
from leastwise.store.codec import decode, encode
from leastwise.tables.atomic import atomic_write

FORMAT_VERSION = 1


def _checksum(version: str, structure: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(f"{version}\n{structure}".encode())
    for key in sorted(arrays):
        digest.update(f"\n{key} {arrays[key].dtype.name} {arrays[key].shape}\n".encode())
        digest.update(arrays[key].reshape(-1).data)
    return digest.hexdigest()


def _is_model(value: Any) -> bool:
    return isinstance(value, Record) or hasattr(value, "get_params")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator, or the model that a command returned, to a file that `load` reads.

    A file already at `path` is replaced only once the new one is complete.
    """
    if not _is_model(model):
        raise UsageError(
            f"save takes a model and then a path, but its first argument is a {type(model).__name__}."
        )
    arrays: dict[str, Array] = {}
    structure = json.dumps(encode(model, arrays), allow_nan=False, separators=(",", ":"))
    version = str(FORMAT_VERSION)
    metadata = {"leastwise": version, "structure": structure, "sha256": _checksum(version, structure, arrays)}
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(arrays, metadata))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` or a command wrote. No code from the file is run, and all of it is checked."""
    Path(path).open("rb").close()  # raises the usual errors, with the name of the file
    damaged = "Restore it from a copy, or train the model again."
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = metadata.get("leastwise", "")
            if not (version.isdecimal() and len(version) < 10):
                raise DataError(f"{path} is not a leastwise model file.")
            if int(version) > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format version {version}, and this leastwise reads up to {FORMAT_VERSION}. "
                    "Upgrade leastwise to open it."
                )
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} is not a leastwise model file, or it has been cut short. {damaged}"
        ) from error

    structure = metadata.get("structure", "")
    if metadata.get("sha256") != _checksum(version, structure, arrays):
        raise DataError(f"{path} has been altered since it was saved: its checksum does not match. {damaged}")
    try:
        model = decode(json.loads(structure), arrays)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise DataError(f"{path} does not hold a valid model ({error}). {damaged}") from error
    if not _is_model(model):
        raise DataError(f"{path} holds no model. {damaged}")
    return model
