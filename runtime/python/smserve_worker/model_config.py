"""The config that a model's ``auto_complete_config`` may add to. It may not contradict what config.pbtxt says."""

from __future__ import annotations

import json
from typing import Any

from smserve_worker.tensors import NUMPY_TYPES

_DATA_TYPES = {"TYPE_STRING", "TYPE_BF16", *(f"TYPE_{name}" for name in NUMPY_TYPES if name != "BYTES")}
_UNSET: tuple[object, ...] = ("TYPE_INVALID", [], False)
_COMMON = {"data_type": "TYPE_INVALID", "dims": [], "is_shape_tensor": False, "is_non_linear_format_io": False}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "input": {**_COMMON, "format": "FORMAT_NONE", "optional": False, "allow_ragged_batch": False},
    "output": {**_COMMON, "label_filename": ""},
}


class ModelConfig:
    def __init__(self, model_config_json: str) -> None:
        self._config: dict[str, Any] = json.loads(model_config_json)

    def __str__(self) -> str:
        return json.dumps(self._config)

    def as_dict(self) -> dict[str, Any]:
        return self._config

    def set_max_batch_size(self, max_batch_size: int) -> None:
        written = self._config["max_batch_size"]
        if written > max_batch_size:
            raise ValueError(f"max_batch_size is {written} in the config, and the model allows only {max_batch_size}")
        self._config["max_batch_size"] = int(max_batch_size)

    def set_dynamic_batching(self) -> None:
        if "sequence_batching" in self._config:
            raise ValueError("the config has sequence_batching, so the model cannot set dynamic_batching")
        self._config.setdefault("dynamic_batching", {})

    def set_model_transaction_policy(self, transaction_policy_dict: dict[str, Any]) -> None:
        if set(transaction_policy_dict) - {"decoupled"}:
            raise ValueError(f"a transaction policy has only the key 'decoupled', got {list(transaction_policy_dict)}")
        wanted = {"decoupled": bool(transaction_policy_dict.get("decoupled"))}
        if self._config.setdefault("model_transaction_policy", wanted) != wanted:
            raise ValueError(f"the model sets {wanted}, and the config's model_transaction_policy says otherwise")

    def add_input(self, input: dict[str, Any]) -> None:
        self._add("input", input, {"optional"})

    def add_output(self, output: dict[str, Any]) -> None:
        self._add("output", output, set())

    def _add(self, kind: str, tensor: dict[str, Any], may_have: set[str]) -> None:
        if set(tensor) - may_have != {"name", "data_type", "dims"}:
            raise ValueError(f"an {kind} needs exactly the keys name, data_type and dims, got {list(tensor)}")
        name = tensor["name"]
        if tensor["data_type"] not in _DATA_TYPES:
            raise ValueError(f"{kind} '{name}' needs a data_type such as TYPE_FP32, got {tensor['data_type']!r}")
        known = next((each for each in self._config[kind] if each["name"] == name), None)
        if known is None:
            known = {"name": name, **_DEFAULTS[kind]}
            self._config[kind].append(known)
        for key, value in {**tensor, "dims": [int(size) for size in tensor["dims"]]}.items():
            if known[key] not in _UNSET and known[key] != value:
                raise ValueError(f"{kind} '{name}' has the {key} {known[key]} in the config, and {value} in the model")
            known[key] = value
