"""A model's custom metrics. The front process stores the values, so that all of a model's workers share them."""

from __future__ import annotations

import json
import math
import re
from typing import Sequence

from smserve_worker.channel import Message
from smserve_worker.context import current
from smserve_worker.errors import TritonModelException


class MetricFamily:
    COUNTER, GAUGE, HISTOGRAM = "counter", "gauge", "histogram"

    def __init__(self, name: str, description: str, kind: str) -> None:
        if not re.fullmatch(r"[a-zA-Z_:][a-zA-Z0-9_:]*", name):
            raise TritonModelException(f"a metric's name takes letters, digits, _ and :, got {name!r}")
        if kind not in (self.COUNTER, self.GAUGE, self.HISTOGRAM):
            raise TritonModelException(f"kind must be MetricFamily.COUNTER, GAUGE or HISTOGRAM, got {kind!r}")
        self._family = {"name": name, "description": str(description), "type": kind}

    def Metric(self, labels: dict[str, str] | None = None, buckets: Sequence[float] | None = None) -> _Metric:
        return _Metric(self._family, labels or {}, buckets)


class _Metric:
    def __init__(self, family: dict[str, str], labels: dict[str, str], buckets: Sequence[float] | None) -> None:
        self._kind = family["type"]
        if (self._kind == MetricFamily.HISTOGRAM) == (buckets is None):
            raise TritonModelException("a histogram needs buckets, and no other kind of metric takes them")
        for name in labels:
            if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name):
                raise TritonModelException(f"a label's name takes letters, digits and _, got {name!r}")
        self._identity = {
            "kind": "metric",
            "family": family,
            "labels": {name: str(value) for name, value in labels.items()},
            "buckets": sorted(float(limit) for limit in (() if buckets is None else buckets) if math.isfinite(limit)),
        }
        current.channel.send(self._message("create", 0, self._kind))

    def increment(self, value: float) -> None:
        if self._kind == MetricFamily.COUNTER and value < 0:
            raise TritonModelException(f"a counter cannot go down, got {value}")
        current.channel.send(self._message("add", value, MetricFamily.COUNTER, MetricFamily.GAUGE))

    def set(self, value: float) -> None:
        current.channel.send(self._message("set", value, MetricFamily.GAUGE))

    def observe(self, value: float) -> None:
        current.channel.send(self._message("observe", value, MetricFamily.HISTOGRAM))

    def value(self) -> float:
        value = current.channel.ask(self._message("read", 0, MetricFamily.COUNTER, MetricFamily.GAUGE))["value"]
        return math.nan if value is None else float(value)

    def _message(self, action: str, value: float, *kinds: str) -> Message:
        if self._kind not in kinds:
            raise TritonModelException(f"a {self._kind} cannot {action} a value; that is for a {' or '.join(kinds)}")
        return {**self._identity, "action": action, "value": json.dumps(float(value))}
