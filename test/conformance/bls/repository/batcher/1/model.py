import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        texts = pb_utils.get_input_tensor_by_name(request, "text").as_numpy()
        parts = []
        for start in range(0, len(texts), 2):
            batch = pb_utils.Tensor("text", texts[start : start + 2])
            reply = pb_utils.InferenceRequest(
                model_name="embedder", inputs=[batch], requested_output_names=["embedding"]
            ).exec()
            if reply.has_error():
                raise pb_utils.TritonModelException(reply.error().message())
            parts.append(pb_utils.get_output_tensor_by_name(reply, "embedding").as_numpy())
        return pb_utils.InferenceResponse([pb_utils.Tensor("embedding", np.concatenate(parts))])
