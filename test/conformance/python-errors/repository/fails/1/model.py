import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        how = pb_utils.get_input_tensor_by_name(request, "how").as_numpy()[0].decode()
        if how == "raise":
            raise ValueError("raised on purpose")
        if how != "ok":
            return pb_utils.InferenceResponse(
                error=pb_utils.TritonError("refused on purpose", getattr(pb_utils.TritonError, how))
            )
        return pb_utils.InferenceResponse([pb_utils.Tensor("ok", np.array([True]))])
