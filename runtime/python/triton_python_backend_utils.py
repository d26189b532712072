"""The module that Python models import as ``pb_utils``. Its names and arguments match Triton's module."""

from __future__ import annotations

from typing import Any, Iterable, NoReturn

import numpy as np
from smserve_worker import requests, responses, tensors
from smserve_worker.context import current
from smserve_worker.errors import TritonError as TritonError
from smserve_worker.errors import TritonModelException as TritonModelException
from smserve_worker.logger import Logger as Logger
from smserve_worker.metrics import MetricFamily as MetricFamily
from smserve_worker.model_config import ModelConfig as ModelConfig
from smserve_worker.requests import InferenceRequest as InferenceRequest
from smserve_worker.requests import InferenceTrace as InferenceTrace
from smserve_worker.requests import PreferredMemory as PreferredMemory
from smserve_worker.responses import InferenceResponse as InferenceResponse
from smserve_worker.responses import InferenceResponseSender as InferenceResponseSender
from smserve_worker.tensors import Tensor as Tensor

TRITONSERVER_REQUEST_FLAG_SEQUENCE_START = requests.SEQUENCE_START
TRITONSERVER_REQUEST_FLAG_SEQUENCE_END = requests.SEQUENCE_END
TRITONSERVER_REQUEST_RELEASE_ALL = requests.RELEASE_ALL
TRITONSERVER_REQUEST_RELEASE_RESCHEDULE = requests.RELEASE_RESCHEDULE
TRITONSERVER_RESPONSE_COMPLETE_FINAL = responses.COMPLETE_FINAL
TRITONSERVER_MEMORY_GPU, TRITONSERVER_MEMORY_CPU = 0, 1

TRITON_STRING_TO_NUMPY = {
    "TYPE_STRING" if datatype == "BYTES" else f"TYPE_{datatype}": numpy_type
    for datatype, numpy_type in tensors.NUMPY_TYPES.items()
}


def _tensor_named(candidates: Iterable[Tensor], name: str) -> Tensor | None:
    return next((tensor for tensor in candidates if tensor.name() == name), None)


def _config_named(configs: Iterable[dict[str, Any]], name: str) -> dict[str, Any] | None:
    return next((config for config in configs if config["name"] == name), None)


def get_input_tensor_by_name(inference_request: InferenceRequest, name: str) -> Tensor | None:
    """Returns None for an optional input that the request omits."""
    return _tensor_named(inference_request.inputs(), name)


def get_output_tensor_by_name(inference_response: InferenceResponse, name: str) -> Tensor | None:
    return _tensor_named(inference_response.output_tensors(), name)


def get_input_config_by_name(model_config: dict[str, Any], name: str) -> dict[str, Any] | None:
    return _config_named(model_config.get("input", ()), name)


def get_output_config_by_name(model_config: dict[str, Any], name: str) -> dict[str, Any] | None:
    return _config_named(model_config.get("output", ()), name)


def using_decoupled_model_transaction_policy(model_config: dict[str, Any]) -> bool:
    return bool(model_config.get("model_transaction_policy", {}).get("decoupled"))


def triton_string_to_numpy(triton_type_string: str) -> Any:
    return TRITON_STRING_TO_NUMPY[triton_type_string]


def triton_to_numpy_type(data_type: int) -> Any:
    return dict(enumerate(tensors.NUMPY_TYPES.values(), start=1)).get(data_type)


def numpy_to_triton_type(data_type: Any) -> int | None:
    return tensors.DATATYPE_NUMBERS.get(tensors.datatype_of(np.dtype(data_type)) or "")


def serialize_byte_tensor(input_tensor: Any) -> bytes:
    """Serialises an array of strings, with a 32-bit length before each element."""
    if tensors.datatype_of(input_tensor.dtype) != "BYTES":
        raise TritonModelException(f"serialize_byte_tensor needs an array of strings, got {input_tensor.dtype}")
    return tensors.join_elements(input_tensor)


def deserialize_bytes_tensor(encoded_tensor: Any) -> Any:
    return tensors.split_elements(memoryview(encoded_tensor).cast("B"))


def get_model_dir() -> str:
    """Returns the folder of the model version that this worker runs."""
    return current.model_directory


def is_model_ready(model_name: str, model_version: str = "") -> bool:
    """Loads the model first if it is in the archive and not yet loaded, as an inference request would."""
    version = {"version": int(model_version)} if model_version else {}
    return bool(current.channel.ask({"kind": "isModelReady", "model": model_name, **version})["value"])


def load_model(model_name: str, config: str = "", files: dict[str, bytes] | None = None) -> None:
    """Loads a model from the archive. Overriding its config or files is not supported."""
    if config or files:
        raise TritonModelException("load_model() with a config or files is not supported; put the model in the archive")
    if not is_model_ready(model_name):
        raise TritonModelException(f"model '{model_name}' is not in the archive, or failed to load")


def unload_model(model_name: str, unload_dependents: bool = False) -> NoReturn:
    raise TritonModelException("unload_model() is not supported; models stay loaded for as long as their archive")
