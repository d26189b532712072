"""The built-in tokenizer step, as a Python model for Triton."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from tokenizers import Tokenizer

FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
        self.tokenizer = Tokenizer.from_file(os.path.join(os.path.dirname(__file__), "tokenizer.json"))
        # With no length, this pads to the longest text of a request.
        self.tokenizer.enable_padding()

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self.respond(request.inputs()[0].as_numpy()) for request in requests]

    def respond(self, texts: Any) -> Any:
        rows = self.tokenizer.encode_batch_fast([text.decode() for text in texts])
        arrays = {name: np.array([getattr(row, field) for row in rows], np.int64) for name, field in FIELDS.items()}
        return pb_utils.InferenceResponse([pb_utils.Tensor(name, array) for name, array in arrays.items()])
