from .association import rules as rules
from .clustering import cluster as cluster
from .evaluation import evaluate as evaluate
from .inspection import inspect as inspect
from .prediction import predict as predict
from .reduction import reduce as reduce
from .showing import show as show
from .training import train as train
