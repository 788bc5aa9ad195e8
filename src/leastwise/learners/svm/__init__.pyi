from .kernel_estimators import SVC as SVC
from .kernel_estimators import SVR as SVR
from .linear_estimators import LinearSVC as LinearSVC
from .linear_estimators import LinearSVR as LinearSVR
