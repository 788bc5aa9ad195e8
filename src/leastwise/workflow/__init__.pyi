from .evaluation import evaluate as evaluate
from .prediction import predict as predict
from .showing import show as show
from .training import train as train
