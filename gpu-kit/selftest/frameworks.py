"""A step for each kind of model. Each has generated weights, and its output is compared with the CPU's."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import torch

from selftest.bench import Bench, Skipped, compare
from selftest.models.convolution import DIMS, Convolution, as_onnx
from selftest.models.rotary import Rotary
from selftest.server import require


def _version_of(*names: str) -> str:
    """Returns the installed version of one of these packages, or skips the step if none is installed."""
    for package in metadata.distributions():
        if str(package.metadata["Name"]).lower().replace("_", "-") in names:
            return package.version
    raise Skipped(f"{names[0]} is not installed")


def _generate(bench: Bench, script: str, *arguments: Path, **variables: str) -> None:
    """Runs a script that writes a model in a subprocess, so this process holds no GPU memory or second framework."""
    command = [sys.executable, str(bench.source(script)), *map(str, arguments)]
    result = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    require(result.returncode == 0, f"{script} could not write the model: {result.stderr[-1000:]}")


def _images() -> Any:
    return torch.rand(2, *json.loads(f"[{DIMS}]"), generator=torch.Generator().manual_seed(0))


def _check(bench: Bench, archive: Path, x: Any, expected: Any) -> str:
    server = bench.serve()
    server.load(archive).expect(200)
    device = server.logged("loaded")["device"]
    require(device == bench.device, f"it is on {device}, and not on {bench.device}")
    return f"on {device}, {compare(server.infer(archive, x), expected)}"


def _check_convolution(bench: Bench, archive: Path) -> str:
    return _check(bench, archive, _images().numpy(), Convolution()(_images()).numpy())


def torchscript(bench: Bench) -> str:
    if not hasattr(torch.jit, "load"):
        raise Skipped(f"torch {torch.__version__} no longer has TorchScript")
    archive = bench.archive("torchscript", "pytorch", DIMS)
    torch.jit.trace(Convolution(), _images()).save(str(archive / "1" / "model.pt"))
    return _check_convolution(bench, archive)


def toolkit_script(bench: Bench) -> str:
    archive, model = bench.folder / "archives" / "toolkit", Rotary()
    (archive / "code").mkdir(parents=True)
    shutil.copy(bench.source("rotary.py"), archive / "code" / "inference.py")
    torch.save(model.state_dict(), archive / "model.pth")
    server, positions = bench.serve(SAGEMAKER_MODEL_SERVER_WORKERS="1"), [[0.0, 1.0, 2.0, 3.0]]
    server.load(archive).expect(200)
    response = json.loads(server.invoke(archive, positions).expect(200).text)
    require(response["device"] == ("cuda" if bench.gpus else "cpu"), f"it ran on {response['device']}")
    comparison = compare(response["values"], model(torch.tensor(positions)).numpy())
    return f"rotary embeddings with no compiler, on {response['device']}, {comparison}"


def dlpack(bench: Bench) -> str:
    x = _images().flatten(1).numpy()
    return _check(bench, bench.probe("dlpack", "double"), x, 2 * x)


def onnx(bench: Bench) -> str:
    if bench.gpus:
        _link_provider(bench)
    archive = bench.archive("onnx", "onnxruntime", DIMS)
    (archive / "1" / "model.onnx").write_bytes(as_onnx(Convolution()))
    return f"{bench.onnx_version} {_check_convolution(bench, archive)}"


def _link_provider(bench: Bench) -> None:
    """Links the machine's CUDA provider to where the image has it, because it is too large to include in the kit."""
    version = _version_of("onnxruntime-gpu")
    if version != bench.onnx_version:
        raise Skipped(f"onnxruntime-gpu is {version}, and the server takes the provider of {bench.onnx_version}")
    packages = Path(str(metadata.distribution("onnxruntime-gpu").locate_file("")))
    [binding] = bench.bundle.glob("node_modules/onnxruntime-node/bin/*/linux/x64")
    for name in ("libonnxruntime_providers_cuda.so", "libonnxruntime_providers_shared.so"):
        (binding / name).symlink_to(packages / "onnxruntime" / "capi" / name)
    (bench.bundle / "cuda").symlink_to(packages)


def tensorflow(bench: Bench) -> str:
    version = _version_of("tensorflow", "tensorflow-gpu", *([] if bench.gpus else ["tensorflow-cpu"]))
    archive, weights = bench.archive("tensorflow", "tensorflow", DIMS), bench.folder / "weights.npy"
    np.save(weights, Convolution().weight.numpy())
    _generate(bench, "write_saved_model.py", weights, archive / "1" / "model.savedmodel", CUDA_VISIBLE_DEVICES="")
    return f"{version} {_check_convolution(bench, archive)}"


def dali(bench: Bench) -> str:
    version = _version_of("nvidia-dali-cuda130", "nvidia-dali-cuda120")
    archive, x = bench.archive("dali", "dali", DIMS), _images().numpy()
    shutil.copy(bench.source("pipeline.py"), archive / "1" / "dali.py")
    return f"{version} {_check(bench, archive, x, x[:, :, ::-1] / 2 + 1)}"


def tensorrt(bench: Bench) -> str:
    if not bench.gpus:
        raise Skipped("TensorRT runs only on a GPU")
    version = _version_of("tensorrt", "tensorrt-cu13", "tensorrt-cu12")
    _version_of("cuda-bindings")
    archive, source = bench.archive("tensorrt", "tensorrt", DIMS), bench.folder / "source.onnx"
    source.write_bytes(as_onnx(Convolution()))
    _generate(bench, "write_plan.py", source, archive / "1" / "model.plan")
    # The server reads the plan's header as synthesis does, so this also tests that on a real plan.
    return f"{version} {_check_convolution(bench, archive)}"
