from .estimators import KMeans as KMeans
from .estimators import MiniBatchKMeans as MiniBatchKMeans
