from .estimators import Apriori as Apriori
