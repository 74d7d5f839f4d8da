"""A model of your own. An experiment file names it as "my_model:pipeline"."""

from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer


def pipeline() -> Pipeline:
    """baserate seeds every step, so neither needs a random_state."""
    return Pipeline([("ranks", QuantileTransformer(n_quantiles=100)), ("trees", ExtraTreesClassifier(30))])
