import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        texts = pb_utils.get_input_tensor_by_name(request, "text").as_numpy()
        ids = np.zeros((len(texts), 6), np.int64)
        for row, (text,) in zip(ids, texts):
            words = text.decode().split()[:6]
            row[: len(words)] = [1 + sum(word.encode()) % 15 for word in words]
        return pb_utils.InferenceResponse(
            [pb_utils.Tensor("input_ids", ids), pb_utils.Tensor("mask", (ids > 0).astype(np.int64))]
        )
