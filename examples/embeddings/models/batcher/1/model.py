"""Takes many texts and has the ensemble embed them a few at a time, with texts of like length together."""

from __future__ import annotations

import asyncio
import json

import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.chunk_size = int(json.loads(args["model_config"])["parameters"]["chunk_size"]["string_value"])

    async def execute(self, requests: list[pb_utils.InferenceRequest]) -> list[pb_utils.InferenceResponse]:
        return [await self.answer(request) for request in requests]

    async def answer(self, request: pb_utils.InferenceRequest) -> pb_utils.InferenceResponse:
        texts = request.inputs()[0].as_numpy()
        order = np.argsort([len(text) for text in texts[:, 0]])
        calls = [
            pb_utils.InferenceRequest(
                model_name="embedder",
                inputs=[pb_utils.Tensor("text", texts[order[start : start + self.chunk_size]])],
                requested_output_names=["embedding"],
            ).async_exec()
            for start in range(0, len(order), self.chunk_size)
        ]
        chunks = []
        for reply in await asyncio.gather(*calls):
            if reply.has_error():
                return pb_utils.InferenceResponse(error=reply.error())
            chunks.append(reply.output_tensors()[0].as_numpy())
        return pb_utils.InferenceResponse([pb_utils.Tensor("embedding", np.concatenate(chunks)[np.argsort(order)])])
