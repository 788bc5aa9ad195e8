from .estimators import LogisticScaler as LogisticScaler
from .estimators import MinMaxScaler as MinMaxScaler
from .estimators import StandardScaler as StandardScaler
