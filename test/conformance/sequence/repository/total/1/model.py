import numpy as np
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        self.totals = {}

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        if pb_utils.get_input_tensor_by_name(request, "START").as_numpy().any():
            self.totals[request.correlation_id()] = 0
        self.totals[request.correlation_id()] += int(
            pb_utils.get_input_tensor_by_name(request, "value").as_numpy().sum()
        )
        return pb_utils.InferenceResponse(
            [pb_utils.Tensor("total", np.array([[self.totals[request.correlation_id()]]], np.int32))]
        )
