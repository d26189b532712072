import json
import os

import numpy as np
import sibling
import triton_python_backend_utils as pb_utils


class TritonPythonModel:
    def initialize(self, args):
        self.args = args

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        config = json.loads(self.args["model_config"])
        output = pb_utils.get_output_config_by_name(config, "answer")
        facts = {
            "args": [self.args[key] for key in ("model_name", "model_version", "model_instance_kind")],
            "folders": [
                os.path.basename(self.args["model_repository"].rstrip("/")),
                os.path.basename(pb_utils.get_model_dir().rstrip("/")),
            ],
            "config": [
                config["name"],
                config["max_batch_size"],
                config["parameters"],
                output["dims"],
                output["data_type"],
                output["label_filename"],
            ],
            "dtype": np.dtype(pb_utils.triton_string_to_numpy(output["data_type"])).name,
            "request": [request.request_id(), json.loads(request.parameters()), list(request.requested_output_names())],
            "absent": pb_utils.get_input_tensor_by_name(request, "absent"),
            "import": sibling.WORD,
        }
        ask = pb_utils.get_input_tensor_by_name(request, "ask").as_numpy()[0, 0].decode()
        pb_utils.Logger.log_info(ask)
        return pb_utils.InferenceResponse(
            [pb_utils.Tensor("answer", np.array([[json.dumps(facts[ask], sort_keys=True)]], object))]
        )
