"""Imports a user's script in the surroundings that AWS's containers give it."""

from __future__ import annotations

import importlib
import logging
import os
import sys
from types import ModuleType

from smserve_worker.channel import Message
from smserve_worker.context import current


def path_of(spec: Message, relative: str) -> str:
    return os.path.normpath(os.path.join(spec["handler"]["root"], relative))


def import_script(spec: Message) -> ModuleType | None:
    handler, directory = spec["handler"], os.path.normpath(spec["modelDirectory"])
    current.code_directory = handler["root"]
    os.chdir(directory)
    # Scripts log and expect to be heard.
    logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")

    folders = [path_of(spec, folder) for folder in handler["importPath"]]
    # The top goes last unless the script is there, or a code/__init__.py would hide Python's own module `code`.
    leading = [folder for index, folder in enumerate(folders) if index == 0 or folder != directory]
    sys.path[:] = [*leading, *sys.path, directory]
    if "script" in handler:
        relative = os.path.relpath(path_of(spec, handler["script"]), folders[0])
        return importlib.import_module(os.path.splitext(relative)[0].replace(os.sep, "."))
    return importlib.import_module(handler["module"]) if "module" in handler else None
