"""Where the model is."""

from __future__ import annotations

import os

from smserve_worker.context import current

model_dir = current.model_directory


class ServingEnv:
    def __init__(self) -> None:
        self.model_dir = model_dir
        self.num_cpus = os.cpu_count()
        self.default_accept = os.environ.get("SAGEMAKER_DEFAULT_INVOCATIONS_ACCEPT", "application/json")
