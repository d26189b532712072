"""The conversions of the default ``input_fn`` and ``output_fn``, for a script that extends them."""

from __future__ import annotations

import functools
from typing import Any

from smserve_worker.handlers import huggingface_bodies
from smserve_worker.handlers.exchange import CSV, JSON

decode = huggingface_bodies.decode
decode_json = functools.partial(decode, content_type=JSON)
decode_csv = functools.partial(decode, content_type=CSV)
decode_image = functools.partial(decode, content_type="image/x-image")
decode_audio = functools.partial(decode, content_type="audio/x-audio")


def encode(content: Any, accept_type: str = JSON) -> Any:
    return huggingface_bodies.encode(content, accept_type)[0]


def encode_json(content: Any, accept_type: str | None = None) -> Any:
    return encode(content, JSON)


def encode_csv(content: Any, accept_type: str | None = None) -> Any:
    return encode(content, CSV)
