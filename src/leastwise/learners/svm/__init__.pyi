from .kernel_estimators import SVC as SVC
from .kernel_estimators import SVR as SVR
