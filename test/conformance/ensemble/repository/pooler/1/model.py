import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        hidden = pb_utils.get_input_tensor_by_name(request, "hidden").as_numpy()
        mask = pb_utils.get_input_tensor_by_name(request, "mask").as_numpy()[..., None]
        if not mask.any(axis=1).all():
            return pb_utils.InferenceResponse(
                error=pb_utils.TritonError("a text has no words", pb_utils.TritonError.INVALID_ARG)
            )
        return pb_utils.InferenceResponse(
            [pb_utils.Tensor("embedding", ((hidden * mask).sum(1) / mask.sum(1)).astype(np.float32))]
        )
