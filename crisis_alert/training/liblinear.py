"""Logistic regression on a wide, sparse table of words."""

import warnings
from typing import Any

from sklearn.linear_model import LogisticRegression


def fit_liblinear(features: Any, labels: Any, weights: Any = None, *, c: float, **options: float) -> Any:
    """`c` is the inverse of the penalty.

    scikit-learn drops liblinear in 1.12. Its successor, newton-cd, takes about 40 times as long to fit the same Lasso.
    """
    model = LogisticRegression(alpha=1 / c, solver="liblinear", random_state=0, **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*'(liblinear|intercept_scaling)' was deprecated", FutureWarning)
        return model.fit(features, labels, weights)
