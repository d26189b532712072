"""Writes model.dali. Run it with nvidia-dali-cuda130==1.53.0, the last release with the old names of operators."""

from pathlib import Path

from nvidia.dali import fn, pipeline_def
from nvidia.dali._utils import dali_trace

# The file would otherwise hold the paths of the machine that wrote it.
dali_trace.set_tracing(enabled=False)


@pipeline_def(batch_size=8, num_threads=1, device_id=None)
def arithmetic():
    x = fn.external_source(name="x")
    return x[:][1:] / 2 + 1


Path(__file__).with_name("model.dali").write_bytes(arithmetic().serialize())
