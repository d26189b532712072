"""Writes the GPU self-test: one file with Node, ONNX Runtime's core, the built server and the steps."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipapp
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUNDLE = HERE.parent / "dist" / "smserve"

MAX_BYTES = 60_000_000

#: The shared libraries that Node may link to, because every Linux machine that runs torch has them.
SYSTEM_LIBRARY = re.compile(r"lib(atomic|c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so")
#: The magic number at the start of an ELF file, and the machine type of x86-64 at byte 18.
ELF, X86_64 = b"\x7fELF", b"\x3e\x00"


def check_node(node: Path) -> None:
    """Checks that the Node binary is self-contained, because it is copied to the GPU machine without its libraries."""
    fix = "pass --node with the bin/node of an official Node build for linux-x64"
    if not node.is_file():
        sys.exit(f"{node} is not a file; {fix}")
    with node.open("rb") as file:
        head = file.read(20)
    if (head[:4], head[18:]) != (ELF, X86_64):
        sys.exit(f"{node} is not a program for Linux on x86-64; {fix}")
    if sys.platform == "linux":
        linked = re.findall(r"(\S+) =>", subprocess.run(["ldd", node], capture_output=True, text=True).stdout)
        own = [name for name in linked if not SYSTEM_LIBRARY.match(name)]
        if own:
            sys.exit(f"{node} needs {', '.join(own)}, which the other machine may lack; {fix}")


def add_onnx_runtime(server: Path) -> None:
    """Installs ONNX Runtime as the image does, from the server's own lockfile."""
    manifest = json.loads((server / "package.json").read_text())
    manifest["dependencies"] = {"onnxruntime-node": manifest["dependencies"]["onnxruntime-node"]}
    (server / "package.json").write_text(json.dumps(manifest))
    subprocess.run(
        ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"], cwd=server, check=True
    )
    for binaries in server.glob("node_modules/onnxruntime-node/bin/*/*/*"):
        if binaries.parts[-2:] != ("linux", "x64"):
            shutil.rmtree(binaries)


def main() -> None:
    parser = argparse.ArgumentParser(prog="npm run gpu-kit --", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("dist", "smserve-gpu-kit.pyz"))
    parser.add_argument("--node", type=Path, default=shutil.which("node"), help="the Node program to put in it")
    options = parser.parse_args()
    check_node(options.node)

    with tempfile.TemporaryDirectory() as scratch:
        server, kit = Path(scratch, "server"), Path(scratch, "kit")
        shutil.copytree(BUNDLE, server)
        add_onnx_runtime(server)
        shutil.copytree(HERE / "selftest", kit / "selftest", ignore=shutil.ignore_patterns("__pycache__"))
        # A zip file's own compression would leave the kit over its size limit, so the programs are packed with xz.
        with tarfile.open(kit / "programs.tar.xz", "w:xz", preset=3) as programs:
            programs.add(server, "server")
            programs.add(options.node.resolve(), "node")
        options.output.parent.mkdir(parents=True, exist_ok=True)
        zipapp.create_archive(kit, options.output, "/usr/bin/env python3", "selftest.main:main")

    size = options.output.stat().st_size
    if size >= MAX_BYTES:
        options.output.unlink()
        sys.exit(f"The kit came to {size} bytes, and may have {MAX_BYTES}; pass --node with a smaller build of Node")
    print(f"Wrote {options.output}, {size / 1e6:.0f} MB. On the NVIDIA machine, run: python3 {options.output.name}")


if __name__ == "__main__":
    main()
