"""The private name under which some scripts import this module."""

from sagemaker_containers.beta.framework.worker import *  # noqa: F403
