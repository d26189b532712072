"""An inference script is often the training script too, so imports that only training uses must succeed."""

from __future__ import annotations

import importlib.machinery
import sys
from types import ModuleType
from typing import Any, Sequence


class _TrainingOnly(ModuleType):
    """Stands for a module and for anything in it. It fails only when it is called."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _TrainingOnly(f"{self.__name__}.{name}")

    def __call__(self, *_arguments: Any, **_options: Any) -> Any:
        raise NotImplementedError(f"{self.__name__} is not available on an endpoint; call it only when training")


class _Finder:
    def __init__(self, package: str) -> None:
        self._prefix = f"{package}."

    def find_spec(self, name: str, _path: Sequence[str] | None, _target: Any = None) -> Any:
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=True) if name.startswith(self._prefix) else None

    def create_module(self, spec: Any) -> ModuleType:
        return _TrainingOnly(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""


def allow_any_submodule(package: str) -> None:
    """Lets every submodule be imported. The finder comes last, so the package's real files are found first."""
    sys.meta_path.append(_Finder(package))
