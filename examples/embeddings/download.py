"""Puts all-MiniLM-L6-v2 (Apache 2.0) into this example's model repository. It needs `pip install huggingface_hub`."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

MODELS = Path(__file__).parent / "models"
FILES = {"onnx/model.onnx": "transformer/1/model.onnx", "tokenizer.json": "tokenizer/1/tokenizer.json"}


def main() -> None:
    for source, target in FILES.items():
        (MODELS / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", source), MODELS / target)
        print(f"Wrote models/{target}")


if __name__ == "__main__":
    main()
