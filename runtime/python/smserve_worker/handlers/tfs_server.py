"""All of an archive's SavedModels, behind TensorFlow Serving's API."""

from __future__ import annotations

import json
from typing import Any, Callable, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from smserve_worker.channel import Message
from smserve_worker.engines.tensorflow_graph import Graph, numpy_type_of, shape_of, signature_named
from smserve_worker.errors import Refusal
from smserve_worker.failures import report
from smserve_worker.handlers import tfs_bodies, tfs_examples, tfs_routes, tfs_tensors
from smserve_worker.handlers.exchange import JSON, Request, attempt, make_response, media_types, request_of
from smserve_worker.handlers.script import path_of
from smserve_worker.model import Model

_DEFAULT_SIGNATURE = "serving_default"


class _Servable(NamedTuple):
    name: str
    version: int
    graph: Graph
    signatures: dict[str, Any]


class _Call(NamedTuple):
    """A parsed request, with the function that encodes its response."""

    graph: Graph
    signature: Any
    inputs: dict[str, Any]
    write: Callable[[dict[str, Any]], Message]


class TensorflowServer(Model):
    def __init__(self, spec: Message) -> None:
        self._handler = handler = spec["handler"]
        self._default = tfs_routes.default_name(handler)
        self._max_batch_size = spec["config"]["max_batch_size"]
        self._servables = []
        for model in sorted(handler["savedModels"], key=lambda each: -each["version"]):
            threads = handler.get("tfsIntraOpThreads") or spec["threads"]
            graph = Graph(spec["device"], threads, handler.get("tfsInterOpThreads", 0))
            signatures = graph.load_saved_model(path_of(spec, model["directory"]))
            self._servables.append(_Servable(model["name"], model["version"], graph, signatures))

    def execute(self, parts: list[Message]) -> list[Message]:
        responses: dict[int, Message] = {}
        batches: list[dict[int, _Call]] = []
        for index, part in enumerate(parts):
            try:
                read = self._read(request_of(part))
            except Exception as error:
                read = {"tensors": [], "error": report(error)}
            if isinstance(read, dict):
                responses[index] = read
                continue
            batch = next((each for each in batches if self._can_join([*each.values(), read])), None)
            if batch is None:
                batches.append({index: read})
            else:
                batch[index] = read
        for batch in batches:
            responses.update(zip(batch, _run_together(list(batch.values()))))
        return [responses[index] for index in range(len(parts))]

    def _can_join(self, calls: list[_Call]) -> bool:
        first = calls[0]
        forms = {(id(call.signature), *(each.shape[1:] for each in call.inputs.values())) for call in calls}
        rows = [_batch_size_of(call) for call in calls]
        return bool(first.inputs) and len(forms) == 1 and all(rows) and sum(rows) <= self._max_batch_size

    def _read(self, request: Request) -> _Call | Message:
        """Parses a request. One with a path comes from the archive's script, and one without comes from a client."""
        path = request.headers.get(":path")
        if path == tfs_routes.GRPC_PREDICT:
            return self._read_grpc(request)
        route = tfs_routes.route_of_path(path) if path else tfs_routes.route_of_invocation(request, self._handler)
        found = self._find(route.name, route.version, request)
        servable = found[0]
        if path and route.method in ("status", "metadata"):
            return make_response(json.dumps(_status(found) if route.method == "status" else _metadata(servable)), JSON)
        if route.method not in ("predict", "classify", "regress"):
            raise tfs_tensors.malformed(f"the method is {route.method!r}; use predict, classify or regress")

        if path:
            body = tfs_bodies.read_rest_body(request.body)
        else:
            fields = _fields_taken_by(servable.signatures.get(_DEFAULT_SIGNATURE))
            body = tfs_bodies.read_invocation(request.body, request.headers.get("content-type"), *fields)
        signature = _signature(servable, body.get("signature_name"))
        accepted = media_types(request.headers.get("accept"))
        content_type = "application/jsonlines" if accepted[0] == "application/jsonlines" else JSON

        def write(outputs: dict[str, Any]) -> Message:
            if route.method == "predict":
                return make_response(json.dumps(tfs_tensors.write_outputs(outputs, "instances" in body)), content_type)
            return make_response(json.dumps(tfs_examples.write_results(route.method, outputs)), content_type)

        if route.method == "predict":
            types = {name: numpy_type_of(signature.inputs[name]) for name in sorted(signature.inputs)}
            return _Call(servable.graph, signature, tfs_tensors.read_inputs(body, types), write)
        if signature.method_name != f"tensorflow/serving/{route.method}":
            raise tfs_tensors.malformed(
                f"the signature is for {signature.method_name}, not {route.method}; name another in signature_name"
            )
        return _Call(servable.graph, signature, {"inputs": tfs_examples.read_examples(body)}, write)

    def _read_grpc(self, request: Request) -> _Call:
        # A script that sends gRPC requests imports this package itself, so it is installed.
        from tensorflow_serving.apis import predict_pb2

        message = predict_pb2.PredictRequest.FromString(request.body)
        spec = message.model_spec
        servable = self._find(spec.name, str(spec.version.value) if spec.HasField("version") else None, request)[0]
        signature = _signature(servable, spec.signature_name)
        if set(message.inputs) != set(signature.inputs):
            raise tfs_tensors.malformed(f"the model takes {sorted(signature.inputs)}, got {sorted(message.inputs)}")

        def write(outputs: dict[str, Any]) -> Message:
            response = predict_pb2.PredictResponse(model_spec=spec)
            for name in message.output_filter or outputs:
                response.outputs[name].CopyFrom(_as_fields(outputs[name]))
            return make_response(response.SerializeToString(), None)

        inputs = {name: tf.make_ndarray(message.inputs[name]) for name in sorted(message.inputs)}
        return _Call(servable.graph, signature, inputs, write)

    def _find(self, name: str, version: str | None, request: Request) -> list[_Servable]:
        """Returns the matching versions, newest first. On a multi-model endpoint, the archive's name is an alias."""
        wanted = self._default if name == request.headers.get(":archive") else name
        named = [each for each in self._servables if each.name == wanted]
        if not named:
            names = sorted({each.name for each in self._servables})
            raise Refusal("MODEL_NOT_FOUND", f"the archive has no SavedModel {name!r}; choose from {names}")
        found = [each for each in named if not version or str(each.version) == (version.lstrip("0") or "0")]
        if not found:
            versions = sorted(each.version for each in named)
            raise Refusal("MODEL_NOT_FOUND", f"{name!r} has no version {version!r}; choose from {versions}")
        return found


def _signature(servable: _Servable, name: Any) -> Any:
    return signature_named(servable.signatures, str(name or _DEFAULT_SIGNATURE), "REQUEST_MALFORMED")


def _fields_taken_by(signature: Any) -> tuple[bool, int | None]:
    """Whether a signature takes a row's fields as strings, and how many there are, if it says."""
    inputs = [] if signature is None else list(signature.inputs.values())
    shape = shape_of(inputs[0]) if len(inputs) == 1 else []
    return any(info.dtype == tf.string for info in inputs), shape[1] if len(shape) == 2 and shape[1] > 0 else None


def _batch_size_of(call: _Call) -> int:
    """Returns the request's batch size, or 0 if its inputs differ in their first dimension."""
    sizes = {len(array) if array.ndim else 0 for array in call.inputs.values()}
    return sizes.pop() if len(sizes) == 1 else 0


def _run(call: _Call, inputs: dict[str, Any]) -> dict[str, Any]:
    infos, names = call.signature.inputs, sorted(call.signature.outputs)
    feeds = {infos[name].name: array for name, array in inputs.items()}
    try:
        return dict(zip(names, call.graph.run(feeds, [call.signature.outputs[name].name for name in names])))
    except Refusal as refusal:
        shapes = ", ".join(
            f"{name!r} takes {shape_of(infos[name])} and got {list(inputs[name].shape)}" for name in inputs
        )
        raise Refusal(refusal.code, f"input {shapes}: {refusal}") from None


def _run_together(calls: list[_Call]) -> list[Message]:
    """Runs requests as one batch. If that fails, or the outputs cannot be split by row, each request runs alone."""
    if len(calls) > 1:
        ends = np.cumsum([_batch_size_of(call) for call in calls])
        try:
            outputs = _run(
                calls[0], {name: np.concatenate([call.inputs[name] for call in calls]) for name in calls[0].inputs}
            )
        except Refusal:
            outputs = {}
        if outputs and all(array.shape[:1] == (ends[-1],) for array in outputs.values()):
            pieces = zip(*(np.split(array, ends[:-1]) for array in outputs.values()))
            return [attempt(call.write, dict(zip(outputs, piece))) for call, piece in zip(calls, pieces)]
    return [attempt(lambda call: call.write(_run(call, call.inputs)), call) for call in calls]


def _as_fields(array: Any) -> Any:
    """Builds a TensorProto with the ``*_val`` fields that scripts read. TensorFlow fills them only for one value."""
    proto = tf.make_tensor_proto(array)
    field = {"float32": "float_val", "float64": "double_val", "int32": "int_val", "int64": "int64_val"}.get(
        array.dtype.name
    )
    if field and proto.tensor_content:
        proto.ClearField("tensor_content")
        getattr(proto, field).extend(array.ravel().tolist())
    return proto


def _status(servables: list[_Servable]) -> Message:
    fine = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    return {"model_version_status": [{"version": str(each.version), **fine} for each in servables]}


def _metadata(servable: _Servable) -> Message:
    signatures = {
        name: MessageToDict(each, preserving_proto_field_name=True) for name, each in servable.signatures.items()
    }
    return {
        "model_spec": {"name": servable.name, "signature_name": "", "version": str(servable.version)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }
