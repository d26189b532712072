"""Tells whether an estimator's prediction for a row is sure not to depend on the rows beside it."""

from __future__ import annotations

from typing import Any

#: Nearest neighbours are left out, because they break ties between distances differently in a larger call.
_PACKAGES = frozenset(
    [
        "calibration",
        "compose",
        "discriminant_analysis",
        "ensemble",
        "feature_selection",
        "linear_model",
        "model_selection",
        "multiclass",
        "multioutput",
        "naive_bayes",
        "neural_network",
        "pipeline",
        "preprocessing",
        "svm",
        "tree",
    ]
)
#: Others in these classes' packages draw random numbers, or iterate until all rows have converged.
_CLASSES = frozenset(["KMeans", "MiniBatchKMeans", "PCA", "SimpleImputer", "TruncatedSVD"])
_WRAPPERS = frozenset(["XGBClassifier", "XGBRegressor", "LGBMClassifier", "LGBMRegressor"])
_LIBRARIES = ("sklearn", "xgboost", "lightgbm")


def keeps_rows_apart(model: Any) -> bool:
    """Any class or function of the user's own, at any depth, could see or use the other rows."""
    return _is_estimator(model) and _package_of(getattr(model, "predict", None))[0] in _LIBRARIES and _is_safe(model)


def _is_safe(part: Any) -> bool:
    if isinstance(part, (list, tuple)):
        return all(map(_is_safe, part))
    if _is_estimator(part):
        return _is_known(part) and all(map(_is_safe, vars(part).values()))
    return not callable(part) or _package_of(part)[0] in (*_LIBRARIES, "numpy", "builtins")


def _is_estimator(part: Any) -> bool:
    return hasattr(type(part), "fit")


def _is_known(estimator: Any) -> bool:
    (library, package), name = _package_of(type(estimator)), type(estimator).__name__
    if library != "sklearn":
        return library in _LIBRARIES and name in _WRAPPERS
    if package == "dummy":
        # Gradient boosting starts from one of these.
        return estimator.strategy not in ("stratified", "uniform")
    if name == "FunctionTransformer":
        # Without a function, it is how a ColumnTransformer passes columns through.
        return estimator.func is None
    return package in _PACKAGES or name in _CLASSES


def _package_of(value: Any) -> list[str]:
    return f"{getattr(value, '__module__', '')}..".split(".")[:2]
