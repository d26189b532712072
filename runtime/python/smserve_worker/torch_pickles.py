"""Lets ``torch.load`` read a whole pickled model from the archive, as it did by default up to torch 2.5."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, Iterator

_ALLOWS_ALL, _ALLOWS_WEIGHTS = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_WEIGHTS_ONLY_LOAD"


@contextlib.contextmanager
def whole_models_allowed(model_directory: str) -> Iterator[None]:
    """Allows any pickle while a model loads, and afterwards only its own files, so that no request can run code."""
    if _ALLOWS_ALL in os.environ or _ALLOWS_WEIGHTS in os.environ:
        yield
        return
    os.environ[_ALLOWS_ALL] = "1"
    try:
        yield
    finally:
        os.environ.pop(_ALLOWS_ALL, None)
    torch: Any = sys.modules.get("torch")
    # Versions before 1.13 lack the option, and take any pickle anyway.
    if "weights_only" in (getattr(getattr(torch, "load", None), "__kwdefaults__", None) or {}):
        torch.load = _trusting(torch.load, os.path.join(os.path.abspath(model_directory), ""))


def _trusting(load: Any, folder: str) -> Any:
    @functools.wraps(load)
    def load_trusted(f: Any, *arguments: Any, **options: Any) -> Any:
        path = f if isinstance(f, (str, os.PathLike)) else getattr(f, "name", None)
        if isinstance(path, (str, os.PathLike)) and os.path.abspath(path).startswith(folder):
            options.setdefault("weights_only", False)
        return load(f, *arguments, **options)

    return load_trusted
