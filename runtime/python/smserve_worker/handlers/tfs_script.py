"""Runs the ``inference.py`` of a TensorFlow Serving archive. It calls the SavedModels as a separate model."""

from __future__ import annotations

import io
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, NamedTuple

import requests

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import Refusal
from smserve_worker.handlers import tfs_routes
from smserve_worker.handlers.chunks import ChunkSender, respond_in_turn
from smserve_worker.handlers.exchange import (
    CUSTOM_ATTRIBUTES,
    JSON,
    attempt,
    make_response,
    to_part,
)
from smserve_worker.handlers.script import import_script
from smserve_worker.handlers.streams import Stream, as_stream
from smserve_worker.handlers.tfs_listeners import GrpcListener, listen_for_rest
from smserve_worker.model import Model


class Context(NamedTuple):
    """The fields, and their order, are those of AWS's container."""

    model_name: str | None
    model_version: str | None
    method: str | None
    rest_uri: str
    grpc_port: str | None
    channel: Any
    custom_attributes: str | None
    request_content_type: str
    accept_header: str
    content_length: int


class TensorflowScript(Model):
    def __init__(self, spec: Message) -> None:
        self._handler = spec["handler"]
        self._server = self._handler["savedModels"][0]["name"]
        self._archive: str | None = None
        # A script's calls to its own machine must not go to a proxy.
        os.environ["no_proxy"] = f"127.0.0.1,localhost,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
        script = import_script(spec)
        self._input_handler = getattr(script, "input_handler", lambda data, _context: data.read())
        self._output_handler = getattr(script, "output_handler", _default_output_handler)
        self._handle = getattr(script, "handler", self._handle_in_two_steps)
        if not any(hasattr(script, name) for name in ("handler", "input_handler", "output_handler")):
            raise Refusal("HANDLER_INVALID", "the script must define handler, or input_handler and output_handler")
        self._origin = f"http://127.0.0.1:{listen_for_rest(self._forward)}"
        self._grpc = GrpcListener(self._forward) if "grpc" in sys.modules else None
        threads = self._handler["tfsHandlerThreads"]
        self._threads = ThreadPoolExecutor(threads) if threads > 1 else None
        self._spare_threads = threading.Semaphore(threads - 1)

    def execute(self, parts: list[Message]) -> list[Message]:
        if self._threads is None:
            return respond_in_turn(parts, self._respond)
        for part in parts:
            self._threads.submit(self._deliver, part)
            # The front process sends the next request when this method returns, so wait until a thread is free.
            self._spare_threads.acquire()
        return [{"tensors": [], "deferred": True} for _ in parts]

    def _deliver(self, part: Message) -> None:
        try:
            sender = ChunkSender(part)
            sender.settle(sender.finish(attempt(self._respond, sender)))
        finally:
            self._spare_threads.release()

    def _respond(self, sender: ChunkSender) -> Message:
        request = sender.request
        headers, attributes = request.headers, tfs_routes.attributes_of(request)
        self._archive = headers.get(":archive")
        context = Context(
            model_name=self._archive or attributes.get("tfs-model-name"),
            model_version=attributes.get("tfs-model-version"),
            method=attributes.get("tfs-method"),
            rest_uri=self._origin + tfs_routes.route_of_invocation(request, self._handler).path(),
            grpc_port=self._grpc.port if self._grpc else None,
            channel=self._grpc.channel if self._grpc else None,
            custom_attributes=headers.get(CUSTOM_ATTRIBUTES),
            request_content_type=headers.get("content-type") or JSON,
            accept_header=headers.get("accept") or JSON,
            content_length=len(request.body),
        )
        result = self._handle(io.BytesIO(request.body), context)
        streamed = as_stream(result)
        if streamed:
            head = {"content-type": streamed[1], ":status": 200}
            return Stream(streamed[0], sender, lambda: head, headers.get("accept")).run()
        if not (isinstance(result, (tuple, list)) and len(result) == 2 and isinstance(result[0], (str, bytes))):
            got = [type(each).__name__ for each in result[:3]] if isinstance(result, tuple) else type(result).__name__
            raise Refusal(
                "OUTPUT_INVALID", f"the script must return (body, content_type), with str or bytes, got {got}"
            )
        return make_response(result[0], JSON if result[1] == "*/*" else result[1])

    def _handle_in_two_steps(self, data: io.BytesIO, context: Context) -> Any:
        """Runs ``input_handler`` and ``output_handler`` as if posting to ``rest_uri``, but skips the HTTP request."""
        body = self._input_handler(data, context)
        body = body.read() if hasattr(body, "read") else body
        if not isinstance(body, (str, bytes, bytearray)):
            raise Refusal(
                "OUTPUT_INVALID", f"input_handler must return JSON text, got {type(body).__name__}; use json.dumps"
            )
        response = requests.Response()
        response.status_code, content = self._forward(context.rest_uri[len(self._origin) :], body)
        response.raw, response.url, response.encoding = io.BytesIO(content), context.rest_uri, "utf-8"
        response.reason = next((each.phrase for each in HTTPStatus if each == response.status_code), "")
        response.headers["Content-Type"] = JSON
        return self._output_handler(response, context)

    def _forward(self, path: str, body: str | bytes | bytearray) -> tuple[int, bytes]:
        part = {**to_part(body, {":path": path, ":archive": self._archive}), "outputs": []}
        result = current.channel.ask({"kind": "call", "model": self._server, "parts": [part]})["parts"][0]
        if "error" in result:
            return result["error"]["status"], json.dumps({"error": result["error"]["message"]}).encode()
        return 200, bytes(result["tensors"][0]["bytes"])


def _default_output_handler(response: Any, _context: Context) -> tuple[bytes, str]:
    if response.status_code != 200:
        raise Refusal(
            "MODEL_REJECTED_INPUT" if response.status_code < 500 else "MODEL_FAILED", response.json()["error"]
        )
    return response.content, JSON
