"""Runs a TorchServe handler: a function, or a class such as one that extends ``BaseHandler``."""

from __future__ import annotations

import email.parser
import email.policy
import importlib
import inspect
import json
import os
import re
import urllib.parse
from types import ModuleType
from typing import Any, Callable

from smserve_worker.channel import Message
from smserve_worker.errors import Refusal
from smserve_worker.handlers.chunks import ChunkSender
from smserve_worker.handlers.exchange import JSON, Request, attempt, media_types
from smserve_worker.handlers.script import import_script, path_of
from smserve_worker.handlers.streams import Stream, interleave, is_stream
from smserve_worker.handlers.torch_context import Context
from smserve_worker.handlers.torch_results import failure_with_status, response_from_result
from smserve_worker.model import Model

_FORM = re.compile(rb"[\w.-]+=[!-~]*")


class TorchserveModel(Model):
    def __init__(self, spec: Message) -> None:
        handler = spec["handler"]
        with open(os.path.join(spec["modelDirectory"], "MAR-INF", "MANIFEST.json"), "rb") as file:
            manifest = json.load(file)
        yaml_config = None
        if "configFile" in handler:
            with open(path_of(spec, handler["configFile"]), "rb") as file:
                yaml_config = importlib.import_module("yaml").safe_load(file)
        self._context = Context(spec, manifest, yaml_config)
        self._decodes_input = handler["torchDecodesInput"]
        self._handle = self._start(import_script(spec), handler.get("entryFunction"))

    def execute(self, parts: list[Message]) -> list[Message]:
        return self._respond([ChunkSender(part) for part in parts])

    def _respond(self, senders: list[ChunkSender]) -> list[Message]:
        try:
            results = self._run(senders)
        except Exception as error:
            # A request that has had a chunk cannot run again, or its caller would get that chunk twice.
            if len(senders) == 1 or any(sender.has_begun for sender in senders):
                failure = attempt(failure_with_status, error)
        else:
            return interleave(senders, results)
        if len(senders) == 1:
            return [senders[0].finish(failure)]
        broken = [sender.settle(sender.finish(failure)) if sender.has_begun else None for sender in senders]
        # One caller's bad body must not fail the others.
        return [outcome or self._retry(sender) for sender, outcome in zip(senders, broken)]

    def _retry(self, sender: ChunkSender) -> Message:
        outcome = self._respond([sender])[0]
        return sender.settle(outcome) if sender.has_begun else outcome

    def _run(self, senders: list[ChunkSender]) -> list[Message | Stream]:
        requests = [sender.request for sender in senders]
        self._context.begin(senders)
        results = self._handle([self._fields_of(request) for request in requests], self._context)
        if not isinstance(results, list) or len(results) != len(requests):
            got = f"{len(results)} for {len(requests)}" if isinstance(results, list) else type(results).__name__
            if is_stream(results):
                got += "; to stream, put a generator for each request in that list"
            raise Refusal("OUTPUT_INVALID", f"handle() must return a list with one result for each request, got {got}")
        return [
            Stream(result, sender, processor.response_head)
            if is_stream(result)
            else attempt(response_from_result, result, processor)
            for result, sender, processor in zip(results, senders, self._context.request_processor)
        ]

    def _start(self, module: ModuleType | None, name: str | None) -> Callable[[Any, Context], Any]:
        function = getattr(module, name or "handle", None)
        if inspect.isroutine(function):
            function(None, self._context)
            return function
        own = [
            each
            for _, each in inspect.getmembers(module, inspect.isclass)
            if each.__module__ == getattr(module, "__name__", "")
        ]
        handlers = [function] if function else [each for each in dict.fromkeys(own) if hasattr(each, "handle")]
        leaves = [each for each in handlers if not any(each in other.__mro__[1:] for other in handlers)]
        if len(leaves) != 1 or (name and not function):
            raise Refusal(
                "HANDLER_INVALID",
                f"the handler must define the function {name or 'handle'}(data, context), or one class with a handle "
                f"method, but its classes are {[each.__name__ for each in own]}",
            )
        instance: Any = leaves[0]()
        if hasattr(instance, "initialize"):
            instance.initialize(self._context)
        handle: Callable[[Any, Context], Any] = instance.handle
        return handle

    def _fields_of(self, request: Request) -> dict[str, Any]:
        """Returns the fields of a form by name. Any other request body becomes the single field ``body``."""
        content_type = request.headers.get("content-type", "")
        media_type = media_types(content_type)[0]
        if media_type == "multipart/form-data":
            head = f"Content-Type: {content_type}\r\n\r\n".encode()
            form: Any = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + request.body)
            return {
                field.get_param("name", header="content-disposition"): self._decoded(
                    field.get_payload(decode=True), media_types(field["content-type"])[0]
                )
                for field in form.iter_parts()
            }
        # curl sends this content type by default, so the body is parsed as a form only if it looks like one.
        if media_type == "application/x-www-form-urlencoded" and _FORM.fullmatch(request.body):
            return {name.decode(): bytearray(value) for name, value in urllib.parse.parse_qsl(request.body, True)}
        return {"body": self._decoded(request.body, media_type)}

    def _decoded(self, content: bytes, media_type: str) -> Any:
        try:
            if self._decodes_input and media_type == JSON:
                return json.loads(content)
            return content.decode() if self._decodes_input and media_type.startswith("text") else bytearray(content)
        except ValueError as error:
            raise Refusal("REQUEST_MALFORMED", f"the body is not valid {media_type} ({error})") from None
