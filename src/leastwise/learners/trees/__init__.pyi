from .decision_tree import DecisionTreeClassifier as DecisionTreeClassifier
from .decision_tree import DecisionTreeRegressor as DecisionTreeRegressor
from .random_forest import RandomForestClassifier as RandomForestClassifier
from .random_forest import RandomForestRegressor as RandomForestRegressor
from .text import export_text as export_text
