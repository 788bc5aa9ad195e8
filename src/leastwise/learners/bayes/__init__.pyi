from .estimators import BernoulliNB as BernoulliNB
from .estimators import CategoricalNB as CategoricalNB
from .estimators import GaussianNB as GaussianNB
from .estimators import MixedNB as MixedNB
from .estimators import MultinomialNB as MultinomialNB
