"""The ``context`` of TorchServe, which its handlers and the toolkit's functions are given. It needs no ``ts``."""

from __future__ import annotations

import functools
import re
import uuid
from typing import Any, Dict, Sequence

from smserve_worker.channel import Message
from smserve_worker.handlers.chunks import ChunkSender, Headers
from smserve_worker.handlers.torch_intermediate import IntermediateSocket
from smserve_worker.metrics import MetricFamily


@functools.lru_cache(maxsize=256)
def _canonical_name(name: str) -> str:
    return name.title().replace("Sagemaker", "SageMaker")


class _Headers(Dict[str, str]):
    """Request headers with case-insensitive lookup, because handlers use whatever case their client sent."""

    def __missing__(self, name: str) -> str:
        if _canonical_name(name) == name:
            raise KeyError(name)
        return self[_canonical_name(name)]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(_canonical_name(str(name)))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(_canonical_name(name), default)


class RequestProcessor:
    def __init__(self, headers: dict[str, str]) -> None:
        self._headers = _Headers({_canonical_name(name): value for name, value in headers.items() if name[0] != ":"})
        self._response_headers: dict[str, str] = {}
        self._status: tuple[int, str | None] = (200, None)

    def get_request_property(self, key: str) -> Any:
        return self._headers.get(key)

    def get_request_properties(self) -> dict[str, str]:
        return self._headers

    def report_status(self, code: int, reason_phrase: str | None = None) -> None:
        self._status = (code, reason_phrase)

    def get_response_status_code(self) -> int:
        return self._status[0]

    def get_response_status_phrase(self) -> str | None:
        return self._status[1]

    def add_response_property(self, key: str, value: str) -> None:
        self._response_headers[key] = value

    def get_response_header(self, key: str) -> str | None:
        return self._response_headers.get(key)

    def get_response_headers(self) -> dict[str, str]:
        return self._response_headers

    def response_head(self, content_type: str | None = None) -> Headers:
        """The headers and the status that the handler has set so far. ``content_type`` overrides its own."""
        headers: Headers = {str(key).lower(): str(value) for key, value in self._response_headers.items()}
        # TorchServe's worker sets this one for its own frontend.
        headers.pop("ts_stream_next", None)
        headers["content-type"] = content_type or headers.get("content-type")
        headers[":status"] = int(self._status[0])
        return headers


class Metrics:
    """TorchServe's custom metrics API. Each metric appears at ``/metrics``, without its unit or dimensions."""

    def add_counter(self, name: str, value: float, *_details: Any, **_named: Any) -> None:
        _metric(name, MetricFamily.COUNTER).increment(value)

    def add_metric(self, name: str, value: float, *_details: Any, **_named: Any) -> None:
        _metric(name, MetricFamily.GAUGE).set(value)

    add_error = add_counter
    add_time = add_size = add_percent = add_metric

    def add_metric_to_cache(
        self, metric_name: str, unit: str = "", dimension_names: Any = None, metric_type: Any = "counter"
    ) -> _CachedMetric:
        return self.get_metric(metric_name, metric_type)

    def get_metric(self, metric_name: str, metric_type: Any = "counter") -> _CachedMetric:
        """Any name is found, because TorchServe's own cache is filled from a config that is not in the archive."""
        return _CachedMetric(metric_name, str(getattr(metric_type, "value", metric_type)).lower() == "counter")


class _CachedMetric:
    def __init__(self, metric_name: str, is_counter: bool) -> None:
        self.metric_name = metric_name
        self._record = Metrics().add_counter if is_counter else Metrics().add_metric

    def add_or_update(self, value: float, *_details: Any, **_named: Any) -> None:
        self._record(self.metric_name, value)

    update = add_or_update


@functools.lru_cache(maxsize=None)
def _metric(name: str, kind: str) -> Any:
    return MetricFamily(re.sub(r"[^a-zA-Z0-9_]|^(?=\d)", "_", name), "Set by the handler", kind).Metric()


class Context:
    def __init__(self, spec: Message, manifest: Any = None, model_yaml_config: Any = None) -> None:
        self.model_name = manifest["model"].get("modelName", "model") if manifest else "model"
        self.manifest = manifest
        self.model_yaml_config = model_yaml_config or {}
        self.metrics = Metrics()
        self.request_ids: dict[int, str] = {}
        self.request_processor: list[RequestProcessor] = []
        self.stopping_criteria = None
        self._senders: Sequence[ChunkSender] = ()
        self.system_properties = {
            "model_dir": spec["modelDirectory"].rstrip("/"),
            "gpu_id": spec["device"]["index"] if spec["device"]["kind"] == "GPU" else None,
            "batch_size": spec["config"]["max_batch_size"],
            "server_name": "MMS",
            "server_version": "0.12.0",
            "limit_max_image_pixels": True,
        }

    def begin(self, senders: Sequence[ChunkSender]) -> None:
        self._senders = senders
        self.request_ids = {index: str(uuid.uuid4()) for index in range(len(senders))}
        self.request_processor = [RequestProcessor(sender.request.headers) for sender in senders]

    @property
    def cl_socket(self) -> IntermediateSocket:
        heads = [processor.response_head for processor in self.request_processor]
        return IntermediateSocket(dict(zip(self.request_ids.values(), zip(self._senders, heads))))

    def get_request_id(self, idx: int = 0) -> str | None:
        return self.request_ids.get(idx)

    def get_request_header(self, idx: int, key: str) -> Any:
        return self.request_processor[idx].get_request_property(key)

    def get_all_request_header(self, idx: int) -> dict[str, str]:
        return self.request_processor[idx].get_request_properties()

    def get_sequence_id(self, idx: int) -> Any:
        return self.get_request_header(idx, "ts_request_sequence_id")

    def set_response_content_type(self, idx: int, value: str) -> None:
        self.set_response_header(idx, "content-type", value)

    def get_response_content_type(self, idx: int) -> str | None:
        return self.get_response_headers(idx).get("content-type")

    def set_response_header(self, idx: int, key: str, value: str) -> None:
        self.request_processor[idx].add_response_property(key, value)

    def get_response_headers(self, idx: int) -> dict[str, str]:
        return self.request_processor[idx].get_response_headers()

    def set_response_status(self, code: int = 200, phrase: str = "", idx: int = 0) -> None:
        if self.request_processor:
            self.request_processor[idx].report_status(code, phrase)

    def set_all_response_status(self, code: int = 200, phrase: str = "") -> None:
        for processor in self.request_processor:
            processor.report_status(code, phrase)

    def get_response_status(self, idx: int) -> tuple[int, str | None]:
        return self.request_processor[idx]._status
