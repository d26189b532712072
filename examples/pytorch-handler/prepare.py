"""Puts the weights of ResNet-18 (Apache 2.0) into this example's model. It needs `pip install huggingface_hub`."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

if __name__ == "__main__":
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    print(f"Wrote {shutil.copyfile(weights, Path(__file__).parent / 'model/model.safetensors')}")
