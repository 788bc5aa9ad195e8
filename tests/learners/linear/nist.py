"""The linear regressions of NIST's Statistical Reference Datasets, with their certified values."""

import re
from types import SimpleNamespace

import numpy as np

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


def nist_problem(public_data, name):
    lines = (public_data / "nist" / f"{name}.dat").read_text().splitlines()
    header, data = "\n".join(lines[30:60]), np.loadtxt(lines[60:])
    estimate, error = np.array(re.findall(r"B\d+ +(\S+) +(\S+)", header), float).T
    intercept = not name.startswith("NoInt")
    X = data[:, 1:] if data.shape[1] > 2 else data[:, 1:] ** np.arange(1, len(estimate) + 1 - intercept)
    r_squared = float(re.search(r"R-Squared +(\S+)", header)[1])
    return SimpleNamespace(
        X=X, y=data[:, 0], intercept=intercept, estimate=estimate, error=error, r_squared=r_squared
    )
