"""Decodes, resizes and normalises JPEG files on the GPU."""

from typing import Any

from nvidia.dali import fn, pipeline_def
from nvidia.dali.plugin.triton import autoserialize


def prepare() -> Any:
    images = fn.resize(fn.decoders.image(fn.external_source(name="file"), device="mixed"), size=[224, 224])
    mean, std = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
    return fn.crop_mirror_normalize(images, output_layout="HWC", mean=mean, std=std)


pipeline = autoserialize(pipeline_def(prepare, batch_size=8, num_threads=2, device_id=0))
