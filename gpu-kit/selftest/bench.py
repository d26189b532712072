"""The fixture that every step uses: facts about the machine, a server, and a folder for archives."""

from __future__ import annotations

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from selftest.server import Server, require

MB = 2**20

#: The tolerance is loose because recent GPUs multiply in TF32, which has 10 bits of precision.
_TOLERANCE = 1e-2


class Skipped(Exception):
    """The step cannot run on this machine, for the reason given."""


def nvidia_smi(fields: str) -> list[str]:
    """Returns one line for each GPU, or no lines if nvidia-smi is missing or fails."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stdout.splitlines() if result.returncode == 0 else []


def compare(got: Any, expected: Any) -> str:
    """Checks an output against the CPU's result, and describes how close it is."""
    got, expected = np.asarray(got), np.asarray(expected)
    require(got.shape == expected.shape, f"the answer's shape is {got.shape}, and the CPU's is {expected.shape}")
    difference = np.abs(got - expected).max() / np.abs(expected).max()
    require(difference <= _TOLERANCE, f"the answer differs from the CPU's by {difference:.1e} of its largest value")
    return f"within {difference:.0e} of the CPU's answer" if difference else "equal to the CPU's answer"


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.bundle = folder / "server"
        self.gpus: int = torch.cuda.device_count() if torch.cuda.is_available() else 0
        self.kind = "GPU" if self.gpus else "CPU"
        #: How the server's log names the first device.
        self.device = "gpu:0" if self.gpus else "cpu"
        self.onnx_version: str = json.loads((self.bundle / "package.json").read_text())["dependencies"][
            "onnxruntime-node"
        ]
        self._server: Server | None = None

    def describe(self) -> list[str]:
        """Describes the machine with no host name, user or serial number, so that the report can be shared."""
        build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "with no CUDA"
        lines = [f"Python {platform.python_version()}, torch {torch.__version__} {build}, NumPy {np.__version__}"]
        lines += [f"GPU, memory and driver: {line}" for line in nvidia_smi("name,memory.total,driver_version")]
        return lines if self.gpus else [*lines, "torch finds NO GPU, so the same steps run on the CPU"]

    def serve(self, **variables: str) -> Server:
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("SMSERVE_", "SAGEMAKER_"))
        }
        usual = {
            "SAGEMAKER_MULTI_MODEL": "true",
            "SMSERVE_CACHE_DIR": str(self.folder / "cache"),
            "SMSERVE_HOST": "127.0.0.1",
            "SMSERVE_PYTHON": sys.executable,
            "SMSERVE_TIMEOUT_SECONDS": "240",
            # The image has no compiler, so one on this machine must not hide a need for it.
            "CC": "/bin/false",
            "TRITON_CACHE_DIR": str(self.folder / "kernels"),
            **({} if self.gpus else {"CUDA_VISIBLE_DEVICES": ""}),
        }
        command = [str(self.folder / "node"), str(self.bundle / "smserve.js"), "serve", str(self.folder), "--port", "0"]
        self._server = Server(command, {**inherited, **usual, **variables})
        self._server.logged("ready")
        return self._server

    def log(self) -> list[str]:
        return [line[:300] for line in self._server.lines] if self._server else []

    def stop(self) -> None:
        if self._server:
            self._server.stop()
        self._server = None

    def source(self, name: str) -> Path:
        """Returns the path of a file in `models`."""
        return self.folder / "selftest" / "models" / name

    def archive(self, name: str, backend: str, dims: str = "-1", group: str | None = None, more: str = "") -> Path:
        """Creates a Triton model with input `x` and output `y`. The caller adds the model file to its folder `1`."""
        archive = self.folder / "archives" / name
        (archive / "1").mkdir(parents=True)
        group = self.on_gpu(0) if group is None else group
        output = "DALI_OUTPUT_0" if backend == "dali" else "y"
        (archive / "config.pbtxt").write_text(
            f'backend: "{backend}" max_batch_size: 4 instance_group {{ count: 1 {group} }} {more}\n'
            f'input {{ name: "x" data_type: TYPE_FP32 dims: [{dims}] }}\n'
            f'output {{ name: "{output}" data_type: TYPE_FP32 dims: [{dims}] }}\n'
        )
        return archive

    def on_gpu(self, index: int) -> str:
        return f"kind: KIND_GPU gpus: [{index}]" if self.gpus else "kind: KIND_CPU"

    def probe(self, name: str, task: str, megabytes: int = 0, group: str | None = None) -> Path:
        """Creates an archive that serves `models/probe.py`."""
        parameters = "".join(
            f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'
            for key, value in {"task": task, "megabytes": megabytes}.items()
        )
        archive = self.archive(name, "python", group=group, more=parameters)
        shutil.copy(self.source("probe.py"), archive / "1" / "model.py")
        return archive
