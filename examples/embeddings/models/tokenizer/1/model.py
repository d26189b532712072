"""Turns texts into token ids, padded to the longest of each request."""

from __future__ import annotations

import os

import numpy as np
import triton_python_backend_utils as pb_utils
from tokenizers import Tokenizer

MAX_TOKENS = 256


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.tokenizer = Tokenizer.from_file(os.path.join(pb_utils.get_model_dir(), "tokenizer.json"))
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.enable_padding()

    def execute(self, requests: list[pb_utils.InferenceRequest]) -> list[pb_utils.InferenceResponse]:
        return [self.answer(request) for request in requests]

    def answer(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        encodings = self.tokenizer.encode_batch([text.decode() for text in request.inputs()[0].as_numpy()[:, 0]])
        outputs = {
            "input_ids": [encoding.ids for encoding in encodings],
            "attention_mask": [encoding.attention_mask for encoding in encodings],
            "token_type_ids": [encoding.type_ids for encoding in encodings],
        }
        return pb_utils.InferenceResponse(
            [pb_utils.Tensor(name, np.array(rows, np.int64)) for name, rows in outputs.items()]
        )
