"""The steps that test memory use: GPU memory, or the server's main memory if there is no GPU."""

from __future__ import annotations

import time

from selftest.bench import MB, Bench
from selftest.server import Server, require

#: The weights must be far larger than what other programs on the device may allocate or free during a step.
_WEIGHTS_MB = 512


def _used_mb(bench: Bench, server: Server) -> float:
    return sum(server.gauges(f"nv_{bench.kind.lower()}_memory_used_bytes")) / MB


def context_cost(bench: Bench) -> str:
    server, archive = bench.serve(), bench.probe("context", "double")
    before, started = _used_mb(bench, server), time.monotonic()
    server.load(archive).expect(200)
    server.infer(archive, [[1]])
    seconds, taken = time.monotonic() - started, _used_mb(bench, server) - before
    require(taken > 0, f"the memory in use did not grow with a worker, but changed by {taken:.0f} MB")
    return f"a torch worker with no weights takes {taken:.0f} MB of {bench.kind} memory, and answers in {seconds:.1f} s"


def unload(bench: Bench) -> str:
    server, archive = bench.serve(), bench.probe("heavy", "double", _WEIGHTS_MB)
    before = _used_mb(bench, server)
    server.load(archive).expect(200)
    loaded = _used_mb(bench, server)
    server.call("DELETE", f"/models/{archive.name}").expect(200)
    # SageMaker loads the next archive at once, so there is no wait here.
    after = _used_mb(bench, server)
    summary = f"{before:.0f} MB in use before, {loaded:.0f} with the model, and {after:.0f} after its unload"
    require(loaded - before >= _WEIGHTS_MB and after - before < _WEIGHTS_MB / 2, summary)
    return summary


def out_of_memory(bench: Bench) -> str:
    # Without a GPU, a low limit stands in for full memory, since the kernel might otherwise kill another program.
    limit_mb = 3 * _WEIGHTS_MB
    server = bench.serve() if bench.gpus else bench.serve(SMSERVE_MEMORY_LIMIT_MB=str(limit_mb))
    total_mb = int(max(server.gauges("nv_gpu_memory_total_bytes")) / MB) if bench.gpus else limit_mb
    small = bench.probe("small", "double")
    server.load(small).expect(200)
    server.load(bench.probe("greedy", "double", total_mb)).expect(507, "OUT_OF_MEMORY")
    require(server.infer(small, [[2]]).item() == 4, "the model that was loaded no longer answers rightly")
    return f"a load that asks for all {total_mb} MB gets 507, and the model beside it still answers"
