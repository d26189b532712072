"""The module that Python models import as ``pb_utils``. Its names and arguments are those of Triton's."""

from __future__ import annotations

from typing import Any, Iterable

from smserve_worker.context import current
from smserve_worker.errors import TritonError, TritonModelException
from smserve_worker.inference import InferenceRequest, InferenceResponse
from smserve_worker.logger import Logger
from smserve_worker.tensors import NUMPY_TYPES, Tensor

__all__ = [
    "TRITON_STRING_TO_NUMPY",
    "InferenceRequest",
    "InferenceResponse",
    "Logger",
    "Tensor",
    "TritonError",
    "TritonModelException",
    "get_input_config_by_name",
    "get_input_tensor_by_name",
    "get_model_dir",
    "get_output_config_by_name",
    "get_output_tensor_by_name",
    "triton_string_to_numpy",
]

TRITON_STRING_TO_NUMPY = {
    "TYPE_STRING" if datatype == "BYTES" else f"TYPE_{datatype}": numpy_type
    for datatype, numpy_type in NUMPY_TYPES.items()
}


def _tensor_named(tensors: Iterable[Tensor], name: str) -> Tensor | None:
    return next((tensor for tensor in tensors if tensor.name() == name), None)


def _config_named(configs: Iterable[dict[str, Any]], name: str) -> dict[str, Any] | None:
    return next((config for config in configs if config["name"] == name), None)


def get_input_tensor_by_name(inference_request: InferenceRequest, name: str) -> Tensor | None:
    """Gives None for an optional input that the caller left out."""
    return _tensor_named(inference_request.inputs(), name)


def get_output_tensor_by_name(inference_response: InferenceResponse, name: str) -> Tensor | None:
    return _tensor_named(inference_response.output_tensors(), name)


def get_input_config_by_name(model_config: dict[str, Any], name: str) -> dict[str, Any] | None:
    return _config_named(model_config.get("input", ()), name)


def get_output_config_by_name(model_config: dict[str, Any], name: str) -> dict[str, Any] | None:
    return _config_named(model_config.get("output", ()), name)


def triton_string_to_numpy(triton_type_string: str) -> Any:
    return TRITON_STRING_TO_NUMPY[triton_type_string]


def get_model_dir() -> str:
    """The folder of the version that is running."""
    return current.model_directory
