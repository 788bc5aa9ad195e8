"""The parts of `train`: problem → folds → race → choice → assessment → final fit → explanation and checks.

The records that a model file holds import neither scikit-learn nor SciPy, so that `predict` starts quickly.
"""
