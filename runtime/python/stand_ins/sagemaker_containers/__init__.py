"""What inference scripts use of ``sagemaker_containers``, which no longer installs."""

from smserve_worker.training_only import allow_any_submodule

allow_any_submodule(__name__)
