"""The steps that test device placement, and recovery from a device-side assert."""

from __future__ import annotations

import os

from selftest.bench import MB, Bench, nvidia_smi
from selftest.server import require


def listing(bench: Bench) -> str:
    server = bench.serve()
    counted, totals = server.logged("listening")["gpus"], server.gauges("nv_gpu_memory_total_bytes")
    require(counted == bench.gpus, f"the server counts {counted} GPUs, and torch {bench.gpus}")
    if not bench.gpus:
        is_hidden = "CUDA_VISIBLE_DEVICES" in os.environ
        require(is_hidden or not nvidia_smi("name"), "nvidia-smi lists a GPU that this build of torch cannot use")
        return "no GPU is in use, and the server counts none"
    listed = [int(line.split()[0]) * MB for line in nvidia_smi("memory.total")]
    require(listed and totals == listed, f"the server reads {totals} bytes of GPU memory, and nvidia-smi {listed}")
    return f"the server counts {counted}, with {', '.join(str(total // MB) for total in listed)} MB"


def placement(bench: Bench) -> str:
    server = bench.serve()
    last = bench.gpus - 1
    # The probe model returns the index of its GPU, or -1 on the CPU.
    for name, group, index in [("on-cpu", "kind: KIND_CPU", -1), ("on-last", bench.on_gpu(last), last)]:
        archive = bench.probe(name, "locate", group=group)
        server.load(archive).expect(200)
        got = server.infer(archive, [[0]]).item()
        require(got == index, f"with {group}, a model ran on device {got}")

    anywhere = bench.probe("anywhere", "locate", group="")
    server.load(anywhere).expect(200)
    devices = server.logged("loaded", archive=anywhere.name)["device"]
    expected = ", ".join(f"gpu:{index}" for index in range(bench.gpus)) or "cpu"
    require(devices == expected, f"a model that names no device is on {devices}, and not on {expected}")
    beyond = server.load(bench.probe("beyond", "locate", group=f"kind: KIND_GPU gpus: [{bench.gpus}]"))
    require(beyond.status >= 400 and "GPU" in beyond.text, f"a GPU that is not there was not refused: {beyond}")
    return f"by default on {devices}; KIND_CPU and a list of GPUs are obeyed"


def device_side_assert(bench: Bench) -> str:
    server, archive = bench.serve(), bench.probe("lookup", "look_up")
    server.load(archive).expect(200)
    [[_, before]] = server.infer(archive, [[1]])
    server.send(archive, [[10_000]]).expect(500, "WORKER_DIED" if bench.gpus else "MODEL_FAILED")
    [[value, after]] = server.infer(archive, [[3]])
    require(value == 30, f"the next request got {value}, and not 30")
    require((after != before) == bool(bench.gpus), f"the worker was process {before:.0f}, and is {after:.0f}")
    server.call("GET", "/ping").expect(200)
    return f"an index out of range failed one request, and {'a new' if bench.gpus else 'the same'} worker took the next"
