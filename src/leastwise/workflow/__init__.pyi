from .prediction import predict as predict
from .showing import show as show
