"""The private name under which some scripts import this module."""

from sagemaker_containers.beta.framework.encoders import *  # noqa: F403
