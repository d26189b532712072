"""The private name under which some scripts import this module."""

from sagemaker_containers.beta.framework.errors import *  # noqa: F403
