from .evaluation import evaluate as evaluate
from .inspection import inspect as inspect
from .prediction import predict as predict
from .showing import show as show
from .training import train as train
