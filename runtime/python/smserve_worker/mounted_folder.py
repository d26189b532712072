"""Lets a model's code that names ``/opt/ml/model`` run outside a container, where the archive is somewhere else.

The path is replaced in the string literals of the model's own modules as they are imported. Patching ``open`` would not
do, because frameworks open their files in native code.
"""

from __future__ import annotations

import ast
import os
import re
from importlib.machinery import SourceFileLoader
from types import CodeType

from smserve_worker.context import current
from smserve_worker.logger import Logger

_MOUNT = "/opt/ml/model"
_NAMES_MOUNT = re.compile(rf"(?<![\w./~-]){_MOUNT}(?![\w-]|\.\w)")

#: The archive's folder. The server sets this only where the real mount is missing, and so never on an endpoint.
_ROOT = os.environ.get("SMSERVE_WORKER_MOUNT", "")


def redirect_imports() -> None:
    if not _ROOT:
        return
    usual_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        folders = tuple(os.path.join(folder, "") for folder in (_ROOT, *current.code_directories))
        is_own = loader.path.startswith(folders) and "/site-packages/" not in loader.path
        return (_redirected(loader.path, loader.get_data(loader.path)) if is_own else None) or usual_code(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]


def hint_for(error: BaseException) -> str:
    """Explains an error about a path that was put together from parts or read from a file, and so was not replaced."""
    if not (_ROOT and _NAMES_MOUNT.search(str(error))):
        return ""
    return (
        f"; the archive is in {_ROOT}, which stands for {_MOUNT} here only where a Python string or an environment "
        "variable holds that whole path, so write it whole, or build the path from the model's folder"
    )


def _redirected(path: str, source: bytes) -> CodeType | None:
    if _MOUNT.encode() not in source:
        return None
    tree, is_changed = ast.parse(source, path), False
    for node in ast.walk(tree):
        # Python 3.7 keeps a literal's text in another field.
        field = {"Constant": "value", "Str": "s"}.get(type(node).__name__)
        text = getattr(node, field) if field else None
        if field and isinstance(text, str) and _NAMES_MOUNT.search(text):
            setattr(node, field, _NAMES_MOUNT.sub(lambda _: _ROOT, text))
            is_changed = True
    if not is_changed:
        return None
    Logger.log_info(f"{os.path.basename(path)} names {_MOUNT}, and outside a container gets {_ROOT} in its place")
    return compile(tree, path, "exec", dont_inherit=True)
