"""Numbering the states and actions of a Gymnasium environment."""

import math
from typing import Any

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.record import Integers, Record, require


class Numbering(Record):
    """A grid of whole numbers, counted row by row. A `shape` of () means one plain number, not a list."""

    starts: tuple[int, ...]
    sizes: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, space: Any, role: str) -> "Numbering":
        """For a Discrete or MultiDiscrete space, or a Tuple of Discrete ones."""
        from gymnasium import spaces

        if isinstance(space, spaces.Discrete):
            return cls((int(space.start),), (int(space.n),), ())
        if isinstance(space, spaces.MultiDiscrete):
            return cls(tuple(space.start.ravel().tolist()), tuple(space.nvec.ravel().tolist()), space.shape)
        if isinstance(space, spaces.Tuple) and all(isinstance(part, spaces.Discrete) for part in space):
            return cls(
                tuple(int(part.start) for part in space), tuple(int(part.n) for part in space), (len(space),)
            )
        raise UsageError(
            f"QLearning needs discrete {role}, but this environment's are {space}. "
            "Bin them with a Gymnasium wrapper, or log transitions for FittedQIteration."
        )

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    def number(self, item: Any) -> int:
        """The number of one item. This is `numbers` without NumPy's overhead, for each step of an episode."""
        number = 0
        for value, start, size in zip(
            np.ravel(item) if self.shape else (item,), self.starts, self.sizes, strict=True
        ):
            if not 0 <= value - start < size:
                raise DataError(
                    f"The environment gave the state {item}, which is outside its observation_space."
                )
            number = number * size + int(value) - start
        return number

    def numbers(self, items: Any) -> Integers:
        """The numbers of one item or of an array of them."""
        values = np.asarray(items)
        each = values.shape[: values.ndim - len(self.shape)]
        if values.dtype.kind in "fiub" and each + self.shape == values.shape:
            places = values.reshape(*each, len(self.sizes)) - np.array(self.starts)
            if ((places >= 0) & (places < self.sizes) & (places == np.floor(places))).all():
                return np.ravel_multi_index(tuple(np.moveaxis(places.astype(np.int64), -1, 0)), self.sizes)
        ranges = ", ".join(
            f"{start} to {start + size - 1}" for start, size in zip(self.starts, self.sizes, strict=True)
        )
        raise DataError(f"Each state must be as the environment gives it: whole numbers from {ranges}.")

    def item(self, numbers: Any) -> Any:
        """The reverse of `numbers`."""
        values = np.stack(np.unravel_index(numbers, self.sizes), axis=-1) + self.starts
        return values.reshape(np.shape(numbers) + self.shape)[()]

    def check(self) -> None:
        require(
            len(self.starts) == len(self.sizes) == math.prod(self.shape), "a start and size for each axis"
        )
        require(self.sizes and min(self.sizes) > 0, "a grid that is not empty")
