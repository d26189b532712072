"""A DALI pipeline that flips each row and does arithmetic, on the GPU where there is one."""

from __future__ import annotations

import os
from typing import Any

from nvidia.dali import fn, pipeline_def
from nvidia.dali.plugin.triton import autoserialize


@autoserialize  # type: ignore[untyped-decorator]
@pipeline_def(batch_size=4, num_threads=1, device_id=0)  # type: ignore[untyped-decorator]
def flip() -> Any:
    x = fn.external_source(name="x", layout="CHW")
    has_gpu = os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    return fn.flip(x.gpu() if has_gpu else x, horizontal=0, vertical=1) / 2 + 1
