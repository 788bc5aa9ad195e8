from .estimators import KNeighborsClassifier as KNeighborsClassifier
from .estimators import KNeighborsRegressor as KNeighborsRegressor
from .estimators import NearestNeighbors as NearestNeighbors
