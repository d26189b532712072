"""Prints the runs a second of an ONNX model with no server: with one run on all cores, and with one on each."""

from __future__ import annotations

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime


def throughput(path: str, seconds: float, request: str, at_once: int, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feeds = {
        each["name"]: np.ones(each["shape"], np.int64 if each["datatype"] == "INT64" else np.float32)
        for each in json.loads(request)["inputs"]
    }
    session.run(None, feeds)

    def rate(_: int) -> float:
        started, runs = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            session.run(None, feeds)
            runs += 1
        return runs / (time.perf_counter() - started)

    with ThreadPoolExecutor(at_once) as pool:
        return sum(pool.map(rate, range(at_once)))


if __name__ == "__main__":
    cores = os.cpu_count() or 1
    print([throughput(sys.argv[1], float(sys.argv[2]), sys.argv[3], *way) for way in ((1, cores), (cores, 1))])
