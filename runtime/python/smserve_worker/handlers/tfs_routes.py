"""Which SavedModel, version and method a request is for: by its path, or by SageMaker's custom attributes."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers.exchange import CUSTOM_ATTRIBUTES, Request

GRPC_PREDICT = "/tensorflow.serving.PredictionService/Predict"

_PATH = re.compile(r"/v1/models/([^/:]+)(?:/versions/([^/:]+))?(?::(\w+)|/(metadata))?/?")


class Route(NamedTuple):
    name: str
    version: str | None
    #: ``predict``, ``classify`` or ``regress``, or for a GET ``status`` or ``metadata``.
    method: str

    def path(self) -> str:
        version = f"/versions/{quote(self.version, safe='')}" if self.version else ""
        return f"/v1/models/{quote(self.name, safe='')}{version}:{quote(self.method, safe='')}"


def default_name(handler: Message) -> str:
    names = sorted({model["name"] for model in handler["savedModels"]})
    chosen = handler.get("tfsDefaultModel", names[0])
    if chosen in names:
        return str(chosen)
    raise Refusal("SETTING_INVALID", f"SAGEMAKER_TFS_DEFAULT_MODEL_NAME is {chosen!r}; choose from {names}")


def attributes_of(request: Request) -> dict[str, str]:
    pairs = re.findall(r"(?:^|[\s,;])(tfs-[a-z-]+|model)=([^,;]+)", request.headers.get(CUSTOM_ATTRIBUTES, ""))
    return {key: value.strip() for key, value in pairs}


def route_of_invocation(request: Request, handler: Message) -> Route:
    attributes = attributes_of(request)
    # The attribute that picks a model in any other archive works here too, but may be meant for the script.
    picked = next((model["name"] for model in handler["savedModels"] if model["name"] == attributes.get("model")), None)
    name = attributes.get("tfs-model-name") or picked or default_name(handler)
    return Route(name, attributes.get("tfs-model-version"), attributes.get("tfs-method", "predict"))


def route_of_path(path: str) -> Route:
    match = _PATH.fullmatch(path)
    if not match:
        raise Refusal("ROUTE_NOT_FOUND", f"there is no route {path!r}; post to /v1/models/NAME:predict")
    return Route(unquote(match[1]), match[2], match[3] or match[4] or "status")
