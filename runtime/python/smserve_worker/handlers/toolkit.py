"""The default hooks of SageMaker's PyTorch inference toolkit."""

from __future__ import annotations

import sys
from typing import Any

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers import arrays
from smserve_worker.handlers.hooks import HookModel
from smserve_worker.handlers.torch_results import is_tensor
from smserve_worker.logger import Logger


class ToolkitModel(HookModel):
    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        if self._gpu is not None and "torch" in sys.modules and self._device() == "cpu":
            Logger.log_warn("this machine has a GPU that torch cannot use, so the model runs on the CPU")

    def model_fn(self, model_dir: str) -> Any:
        if not self._spec["file"]:
            raise Refusal("HANDLER_INVALID", "the script has no model_fn, and the archive no model.pt; add one of them")
        from smserve_worker.engines.torch_loading import load_torchscript

        return load_torchscript(self._spec["file"], self._device(), "load it in a model_fn")

    def input_fn(self, body: Any, content_type: str | None) -> Any:
        array = arrays.decode(body, content_type)
        # A script that does not import torch gets the NumPy array.
        if "torch" not in sys.modules:
            return array
        if array.dtype.kind not in "biufc":
            raise Refusal("INPUT_DATATYPE", f"a tensor cannot hold {array.dtype}; send numbers, or define input_fn")
        return sys.modules["torch"].from_numpy(array).to(self._device())

    def predict_fn(self, data: Any, model: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(model, torch.nn.Module):
            return model(data) if callable(model) else model.predict(data)
        with torch.no_grad():
            return model.to(self._device()).eval()(data.to(self._device()) if is_tensor(data) else data)

    def output_fn(self, prediction: Any, accept: str) -> Any:
        return arrays.encode(prediction, accept)

    def _device(self) -> str:
        return f"cuda:{self._gpu}" if self._gpu is not None and sys.modules["torch"].cuda.is_available() else "cpu"
