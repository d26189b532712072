"""Calls a server as code that was written for Triton does. Its one argument is the server's host and port."""

import sys

import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

client = InferenceServerClient(sys.argv[1], concurrency=4)


def tensor(name, array, datatype, binary=True):
    return InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary_data=binary)


assert client.is_server_live() and client.is_server_ready()
assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
assert client.is_model_ready("scores") and client.is_model_ready("scores", "1")
assert not client.is_model_ready("absent") and not client.is_model_ready("scores", "2")
assert client.get_model_metadata("scores") == {
    "name": "scores",
    "versions": ["1"],
    "platform": "onnxruntime_onnx",
    "inputs": [{"name": "X", "datatype": "FP32", "shape": [-1, -1]}],
    "outputs": [{"name": "Y", "datatype": "FP32", "shape": [-1, -1]}],
}
assert client.get_model_config("scores")["max_batch_size"] == 4
assert {"name": "scores", "version": "1", "state": "READY"} in client.get_model_repository_index()

for datatype in [
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
]:
    dtype = np.dtype(triton_to_np_dtype(datatype))
    limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype) if dtype.kind == "f" else None
    array = np.array([limits.min, limits.max] if limits else [True, False], dtype)
    for binary in (True, False) if datatype != "FP16" else (True,):
        wanted = [InferRequestedOutput(f"OUT_{datatype}", binary_data=binary)]
        result = client.infer("echo", [tensor(f"IN_{datatype}", array, datatype, binary)], outputs=wanted)
        np.testing.assert_array_equal(result.as_numpy(f"OUT_{datatype}"), array, strict=True)

blobs = np.array([b"\xff\x00", b""], object)
for algorithm in (None, "gzip", "deflate"):
    options = {"request_compression_algorithm": algorithm, "response_compression_algorithm": algorithm}
    assert client.infer("echo", [tensor("IN_STRING", blobs, "BYTES")], **options).as_numpy(
        "OUT_STRING"
    ).tolist() == list(blobs)

scores = [tensor("X", np.array([[1, 2.5, -3]], np.float32), "FP32")]
top = client.infer("scores", scores, outputs=[InferRequestedOutput("Y", class_count=1)], request_id="r", priority=1)
assert top.as_numpy("Y").tolist() == [[b"2.500000:1:dog"]] and top.get_response()["id"] == "r"
pending = [client.async_infer("scores", scores, model_version="1", timeout=10**7) for _ in range(4)]
assert all(call.get_result().as_numpy("Y").tolist() == [[1, 2.5, -3]] for call in pending)
assert client.get_inference_statistics("scores")["model_stats"][0]["inference_stats"]["success"]["count"] == 5

value = [tensor("value", np.array([[4]], np.int32), "INT32")]
client.infer("total", value, sequence_id=7, sequence_start=True)
assert client.infer("total", value, sequence_id=7, sequence_end=True).as_numpy("total").tolist() == [[8]]

try:
    client.infer("score", scores)
except InferenceServerException as error:
    print(error.status(), error.message())
