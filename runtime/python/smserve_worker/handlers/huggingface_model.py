"""The default hooks of AWS's Hugging Face container, which run a pipeline of transformers or of diffusers."""

from __future__ import annotations

from typing import Any

import torch

from smserve_worker.channel import Message
from smserve_worker.engines.engine import no_gpu
from smserve_worker.errors import Refusal
from smserve_worker.handlers import huggingface_bodies
from smserve_worker.handlers.exchange import CSV, JSON, media_types
from smserve_worker.handlers.hooks import HookModel, names_media_type
from smserve_worker.handlers.huggingface_joining import text_joiner
from smserve_worker.handlers.joining import Joiner
from smserve_worker.handlers.torch_results import response_from_result


class HuggingFaceModel(HookModel):
    def __init__(self, spec: Message) -> None:
        handler = spec["handler"]
        self._task: str = handler.get("task", "")
        if "download" in handler:
            from smserve_worker.handlers.huggingface_hub_download import download

            self._downloaded, task = download(handler["download"], handler.get("hfRevision"))
            self._task = self._task or task or ""
        super().__init__(spec)

    def model_fn(self, model_dir: str) -> Any:
        if not self._task:
            raise Refusal("CONFIG_INVALID", "the model's task is unknown; set HF_TASK")
        if self._gpu is not None and not torch.cuda.is_available():
            raise no_gpu(f"torch {torch.__version__}", "use a CPU instance type")
        if self._task == "text-to-image":
            return self._diffusion_pipeline(model_dir)
        import transformers

        options: dict[str, Any] = {"device": -1 if self._gpu is None else self._gpu}
        # Early versions do not know this option, and would pass it on to the pipeline.
        if self._spec["handler"]["hfTrustsCode"]:
            options["trust_remote_code"] = True
        elif self._task in ("object-detection", "image-segmentation") and getattr(
            transformers.AutoConfig.from_pretrained(model_dir), "use_pretrained_backbone", False
        ):
            # A detector would download its backbone's first weights, only to replace them with its own.
            options["model_kwargs"] = {"use_pretrained_backbone": False}
        return transformers.pipeline(self._task, model=model_dir, **options)

    def input_fn(self, body: Any, content_type: str | None) -> Any:
        if media_types(content_type)[0] == CSV and self._task.startswith(("zero-shot", "table-")):
            raise Refusal("MEDIA_TYPE_UNSUPPORTED", f"CSV cannot hold a request for {self._task}; send {JSON}")
        return huggingface_bodies.decode(body, content_type)

    def predict_fn(self, data: Any, model: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("parameters") or {}, dict):
            raise Refusal("INPUT_DATA", 'the body must be an object, as in {"inputs": ..., "parameters": {...}}')
        parameters = data.pop("parameters", None) or {}
        try:
            return model(data.get("inputs", data), **parameters)
        except ValueError as error:
            if "return_timestamps" in parameters or "more than 3000 mel input features" not in str(error):
                raise
        # Whisper needs timestamps to go on past 30 seconds, and a body of audio has no parameters to ask for them in.
        result = model(data.get("inputs", data), **parameters, return_timestamps=True)
        return [{"text": each["text"]} for each in result] if isinstance(result, list) else {"text": result["text"]}

    def output_fn(self, prediction: Any, accept: str) -> Any:
        body, media_type = huggingface_bodies.encode(prediction, accept)
        self._context.set_response_content_type(0, media_type)
        return body

    def _make_joiner(self) -> Joiner | None:
        is_plain = not self._own and not self._spec["handler"]["hfTrustsCode"]
        return text_joiner(self._model, self.input_fn) if is_plain else None

    def _model_directory(self) -> str:
        return self._downloaded if "download" in self._spec["handler"] else super()._model_directory()

    def _default_accept(self) -> str:
        return JSON

    def _response_from(self, result: Any, accept: str) -> Message:
        # Unlike the other containers, this one takes a returned pair for a value, and not for a body and its type.
        body = result if isinstance(result, (str, bytes, bytearray)) else huggingface_bodies.to_compact_json(result)
        processor = self._context.request_processor[0]
        return response_from_result(body, processor, processor.get_response_header("content-type") or accept)

    def _blames_caller(self, hook: str, error: Exception) -> bool:
        # A pipeline has no one class of exception for a bad request, and AWS's container answers 400 to all of them.
        return hook != "output_fn" or names_media_type(error)

    def _diffusion_pipeline(self, model_dir: str) -> Any:
        import diffusers

        dtype = torch.float32 if self._gpu is None else torch.float16
        pipeline = diffusers.DiffusionPipeline.from_pretrained(model_dir, torch_dtype=dtype)
        pipeline = pipeline.to("cpu" if self._gpu is None else f"cuda:{self._gpu}")
        pipeline.set_progress_bar_config(disable=True)

        def draw(prompt: Any, **parameters: Any) -> Any:
            if not isinstance(prompt, str) or parameters.get("num_images_per_prompt", 1) != 1:
                raise Refusal("INPUT_DATA", "a response holds one image; send one text as inputs, for each image")
            return pipeline(prompt, **parameters).images[0]

        return draw
