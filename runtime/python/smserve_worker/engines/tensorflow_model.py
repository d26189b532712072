"""A SavedModel or a GraphDef in Triton's layout."""

from __future__ import annotations

import json
import os
from typing import Any

from smserve_worker.channel import Message
from smserve_worker.engines import engine
from smserve_worker.engines.tensorflow_graph import Graph, numpy_type_of, shape_of, signature_named
from smserve_worker.errors import Refusal
from smserve_worker.tensors import Tensor

_KINDS = ("input", "output")


class TensorflowModel(engine.Engine):
    def __init__(self, spec: Message) -> None:
        self._graph = Graph(
            spec["device"],
            engine.count_parameter(spec, "TF_NUM_INTRA_THREADS", spec["threads"]),
            engine.count_parameter(spec, "TF_NUM_INTER_THREADS", 0),
        )
        #: Maps the config's tensor names to the graph's, separately for inputs and outputs.
        self._names: dict[str, dict[str, str]] = {}
        self.signature = {}
        if os.path.basename(spec["file"]) == "saved_model.pb":
            self._load_saved_model(spec, self.signature)
        else:
            self._load_graph_def(spec, self.signature)
        self._run_init_ops(spec)

    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> list[Tensor]:
        feeds = {self._names["input"][name]: tensor.as_numpy() for name, tensor in inputs.items()}
        arrays = self._graph.run(feeds, [self._names["output"][name] for name in outputs])
        return [Tensor(name, array) for name, array in zip(outputs, arrays)]

    def _load_saved_model(self, spec: Message, signature: Message) -> None:
        tags = engine.parameter(spec, "TF_GRAPH_TAG", "serve").split(",")
        signatures = self._graph.load_saved_model(os.path.dirname(spec["file"]), tags)
        default = next(iter(signatures)) if len(signatures) == 1 else "serving_default"
        chosen = signature_named(signatures, engine.parameter(spec, "TF_SIGNATURE_DEF", default), "CONFIG_INVALID")
        for kind, tensors in zip(_KINDS, (chosen.inputs, chosen.outputs)):
            infos = {name: tensors[name] for name in sorted(tensors)}
            self._names[kind] = {name: info.name for name, info in infos.items()}
            signature[kind] = engine.tensor_signatures(
                (name, numpy_type_of(info), shape_of(info)) for name, info in infos.items()
            )

    def _load_graph_def(self, spec: Message, signature: Message) -> None:
        engine.require_declared(spec["config"], "a GraphDef")
        self._graph.load_graph_def(spec["file"])
        graph = self._graph.session.graph
        operations = graph.get_operations()
        for kind in _KINDS:
            names = {name: name if ":" in name else f"{name}:0" for name in engine.declared_names(spec["config"], kind)}
            unknown = [name for name in names if name.split(":")[0] not in {each.name for each in operations}]
            if unknown:
                raise Refusal(
                    "CONFIG_INVALID",
                    f"the config declares {kind} {unknown[0]!r}, which the graph does not have; "
                    f"its likely {kind}s are {[each.name for each in operations if _is_likely(kind, each)][:12]}",
                )
            self._names[kind] = names
            # As in Triton, the shapes in a graph are not checked against the config.
            signature[kind] = engine.tensor_signatures(
                (name, graph.get_tensor_by_name(full).dtype.as_numpy_dtype, ()) for name, full in names.items()
            )

    def _run_init_ops(self, spec: Message) -> None:
        name = engine.parameter(spec, "TF_INIT_OPS_FILE")
        if not name:
            return
        paths = [os.path.join(spec[folder], name) for folder in ("versionDirectory", "modelDirectory")]
        with open(next(filter(os.path.exists, paths), paths[0]), "rb") as file:
            for operation in json.load(file)["init_ops"]:
                self._graph.session.run(operation)


def _is_likely(kind: str, operation: Any) -> bool:
    if kind == "input":
        return bool(operation.type == "Placeholder")
    return bool(operation.outputs) and not any(tensor.consumers() for tensor in operation.outputs)
