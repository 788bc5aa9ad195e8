import numpy as np
import pytest


@pytest.fixture(scope="session")
def houses():
    """price = 50 + 3·area + 40·(town is Bath), with noise."""
    random = np.random.default_rng(0)
    area, town = random.uniform(30, 200, 400), random.choice(["Ayr", "Ayr", "Bath", "Cork"], 400)
    price = 50 + 3 * area + 40 * (town == "Bath") + random.normal(0, 10, 400)
    return {"area": area, "town": town.tolist(), "noise": random.normal(size=400), "price": price}


@pytest.fixture(scope="session")
def customers():
    """The log-odds of leaving are 2·x − 1."""
    random = np.random.default_rng(1)
    x = random.normal(size=600)
    left = random.random(600) < 1 / (1 + np.exp(1 - 2 * x))
    return {"x": x, "z": random.normal(size=600), "left": np.where(left, "yes", "no").tolist()}
