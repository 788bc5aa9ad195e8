from .propagation import LabelPropagation as LabelPropagation
from .propagation import LabelSpreading as LabelSpreading
from .self_training import SelfTrainingClassifier as SelfTrainingClassifier
from .self_training import SelfTrainingRegressor as SelfTrainingRegressor
