"""The `smserve` command of the wheel, which hands its process over to Node.

It is a package apart from `cdk_sagemaker_serving`, because importing that one starts jsii and loads the whole CDK.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])


def _find_node(minimum: str) -> str:
    """Returns the real program behind any version manager's shim. JSII_NODE chooses it, as it does for synthesis."""
    named = os.environ.get("JSII_NODE")
    node = named or "node"
    needed = f"smserve needs Node.js {minimum} or later"
    fix = "Install it, with npm, and put it on PATH or name it in JSII_NODE."
    probe = [node, "-p", "JSON.stringify([process.versions.node, process.execPath])"]
    try:
        printed = subprocess.run(probe, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout
        version, program = json.loads(printed.splitlines()[-1])
    except FileNotFoundError:
        missing = f"JSII_NODE names {named}, which does not exist" if named else "there is no `node` on PATH"
        sys.exit(f"{needed}, and {missing}. {fix}")
    except (OSError, subprocess.CalledProcessError, IndexError, TypeError, ValueError):
        sys.exit(f"{needed}, and `{node}` does not run as Node.js. {fix}")
    if _numbers(version) < _numbers(minimum):
        sys.exit(f"{needed}, and {program} is version {version}. {fix}")
    return str(program)


def main() -> None:
    manifest = json.loads((HERE / "package.json").read_text(encoding="utf-8"))
    node = _find_node(manifest["engines"]["node"].lstrip(">="))
    # Node replaces this process, so it gets the standard streams and the signals, and its exit code is the command's.
    # The name in argv[0] tells it to suggest `smserve`, and not `npx smserve`, in its hints.
    os.execv(node, ["smserve", str(HERE / manifest["bin"]["smserve"]), *sys.argv[1:]])


if __name__ == "__main__":
    main()
