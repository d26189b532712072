"""What inference scripts use of the package in AWS's XGBoost container, which is not on PyPI."""

from smserve_worker.training_only import allow_any_submodule

allow_any_submodule(__name__)
