"""Lets a script that is also the training script import SageMaker's training toolkit."""

from smserve_worker.training_only import allow_any_submodule

allow_any_submodule(__name__)
