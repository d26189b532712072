"""The private name under which some scripts import this module."""

from sagemaker_containers.beta.framework.content_types import *  # noqa: F403
