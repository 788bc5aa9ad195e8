from .fitted_q import FittedQIteration as FittedQIteration
from .q_learning import QLearning as QLearning
