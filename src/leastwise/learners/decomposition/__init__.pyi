from .estimators import PCA as PCA
