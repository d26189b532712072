"""Reads and writes the bodies of AWS's Hugging Face container: JSON, CSV with a header, images, audio and ``.npy``."""

from __future__ import annotations

import base64
import csv
import datetime
import io
import json
from typing import Any

import numpy as np
from PIL import Image

from smserve_worker.errors import Refusal
from smserve_worker.handlers import huggingface_table, rows
from smserve_worker.handlers.exchange import CSV, JSON, NPY, media_types, negotiate
from smserve_worker.handlers.npy import read_npy

_IMAGE_FORMATS = {f"image/{name}": name for name in ("png", "jpeg", "tiff", "bmp", "gif", "webp")}
_IMAGE_FORMATS["image/x-image"] = "png"


def decode(body: Any, content_type: str | None = JSON) -> Any:
    media_type = media_types(content_type or JSON)[0]
    if media_type == JSON:
        try:
            return json.loads(rows.text_of(body))
        except (ValueError, RecursionError) as error:
            raise Refusal(
                "REQUEST_MALFORMED", f"the body is not JSON ({error}); correct it, or set Content-Type"
            ) from None
    if media_type == CSV:
        return huggingface_table.read_inputs(rows.text_of(body))
    if media_type.startswith("image/"):
        try:
            return {"inputs": Image.open(io.BytesIO(body)).convert("RGB")}
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = "its format is unknown" if "cannot identify" in str(error) else error
            raise Refusal("INPUT_DATA", f"the body is not a usable image ({reason}); send the file's bytes") from None
    if media_type.startswith("audio/"):
        return {"inputs": bytes(body)}
    if media_type == NPY:
        return read_npy(body)
    raise Refusal(
        "MEDIA_TYPE_UNSUPPORTED",
        f"the body is {media_type!r}; send {JSON}, {CSV}, an image or audio, or define input_fn",
    )


def encode(prediction: Any, accept: str = JSON) -> tuple[str | bytes, str]:
    images = _IMAGE_FORMATS if isinstance(prediction, Image.Image) else {}
    media_type = negotiate(accept, (JSON, CSV, NPY, *images), ", or define output_fn")
    if media_type == JSON:
        return to_compact_json(prediction), JSON
    if media_type == CSV:
        return _write_table(prediction), CSV
    if media_type in images:
        return _image_bytes(prediction, images[media_type]), media_type
    written = io.BytesIO()
    np.save(written, prediction)
    return written.getvalue(), NPY


def to_compact_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
    except (ValueError, TypeError) as error:
        raise Refusal(
            "OUTPUT_INVALID", f"the result cannot be written as JSON ({error}); return plain values"
        ) from None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Image.Image):
        return base64.b64encode(_image_bytes(value, "png")).decode()
    if isinstance(value, datetime.datetime):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _image_bytes(image: Any, image_format: str) -> bytes:
    written = io.BytesIO()
    image.save(written, format=image_format)
    return written.getvalue()


def _write_table(prediction: Any) -> str:
    records = [prediction] if isinstance(prediction, dict) else prediction
    if not isinstance(records, (list, tuple)) or not all(isinstance(record, dict) for record in records):
        raise Refusal("ACCEPT_UNSUPPORTED", f"this result is not a list of objects, so it is no table; ask for {JSON}")
    written = io.StringIO()
    writer = csv.DictWriter(written, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    writer.writerows(
        {key: _plain(value) if isinstance(value, np.generic) else value for key, value in record.items()}
        for record in records
    )
    return written.getvalue()
