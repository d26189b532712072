"""The modules that inference scripts import. Any other name can be imported too, and fails only when it is called."""

from sagemaker_containers.beta.framework import content_types, encoders, env, errors, worker

__all__ = ["content_types", "encoders", "env", "errors", "worker"]
