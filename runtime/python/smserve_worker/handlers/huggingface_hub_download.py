"""Downloads the model that ``HF_MODEL_ID`` names, as the container starts."""

from __future__ import annotations

import os

from huggingface_hub import HfApi, snapshot_download

from smserve_worker.errors import Refusal

#: The weights of other frameworks, which a repository often has beside PyTorch's.
_UNUSED = [
    "*.ckpt",
    "*.gguf",
    "*.h5",
    "*.mlmodel",
    "*.msgpack",
    "*.onnx*",
    "*.ot",
    "*.tflite",
    "coreml/*",
    "openvino/*",
]


def download(model_id: str, revision: str | None) -> tuple[str, str | None]:
    """Returns the model's folder, and the task that the Hub gives it."""
    token = os.environ.get("HF_API_TOKEN") or None
    try:
        info = HfApi().model_info(model_id, revision=revision, token=token)
        has_safetensors = any(
            file.rfilename.startswith("model") and "safetensors" in file.rfilename for file in info.siblings or []
        )
        unused = [*_UNUSED, "pytorch_model*"] if has_safetensors else _UNUSED
        folder = snapshot_download(model_id, revision=revision, token=token, ignore_patterns=unused)
    except Exception as error:
        reason = f"{type(error).__name__}: {str(error).strip()[:300]}"
        raise Refusal(
            "LOAD_FAILED",
            f"cannot download {model_id!r}, which HF_MODEL_ID names ({reason}); "
            "check the name and HF_API_TOKEN, or use ModelSource.fromHuggingFace, which needs no network here",
        ) from None
    return folder, "feature-extraction" if info.pipeline_tag == "sentence-similarity" else info.pipeline_tag
