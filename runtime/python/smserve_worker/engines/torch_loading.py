"""Loads a TorchScript file, for Triton's layout and for the default ``model_fn``."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

import torch

from smserve_worker.errors import Refusal


def load_torchscript(path: str, device: Any, alternative: str) -> Any:
    """``alternative`` is the fix that the error message suggests if the file is not TorchScript."""
    if not hasattr(torch.jit, "load"):
        raise Refusal(
            "LOAD_FAILED", f"torch {torch.__version__} can no longer load TorchScript; use an earlier one, such as 2.13"
        )
    try:
        return torch.jit.load(path, map_location=device)
    except RuntimeError as error:
        if "torchvision::" in str(error):
            # Importing it registers its operations, but takes too long to do for every model.
            with contextlib.suppress(ImportError):
                importlib.import_module("torchvision")
                return torch.jit.load(path, map_location=device)
            raise Refusal("LOAD_FAILED", "the model uses torchvision; list that in a requirements.txt") from None
        if "PytorchStreamReader" not in str(error):
            raise
        raise Refusal(
            "LOAD_FAILED",
            f"{os.path.basename(path)} is not TorchScript, but perhaps what torch.save wrote; "
            f"save the model with torch.jit.save, or {alternative}",
        ) from None
