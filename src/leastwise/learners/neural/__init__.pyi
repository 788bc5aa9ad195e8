from .gradient_descent import GradientDescentClassifier as GradientDescentClassifier
from .gradient_descent import GradientDescentRegressor as GradientDescentRegressor
from .mlp import MLPClassifier as MLPClassifier
from .mlp import MLPRegressor as MLPRegressor
from .sgd import SGDClassifier as SGDClassifier
from .sgd import SGDRegressor as SGDRegressor
from .shell import DivergenceError as DivergenceError
