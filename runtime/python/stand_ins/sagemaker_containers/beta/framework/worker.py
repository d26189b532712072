"""The response that a hook may return, with the parts of Flask's that scripts use."""

from __future__ import annotations

from typing import Any


class Response:
    def __init__(
        self,
        response: Any = None,
        accept: str | None = None,
        status: Any = 200,
        headers: Any = None,
        mimetype: str | None = None,
        content_type: str | None = None,
        direct_passthrough: bool = False,
    ) -> None:
        """As in the real class, ``accept`` does not set the response's type."""
        self.data = response
        self.status_code = int(status.split()[0] if isinstance(status, str) else status)
        self.headers = {str(name).title(): value for name, value in dict(headers or {}).items()}
        self.headers["Content-Type"] = content_type or mimetype or self.headers.get("Content-Type", "application/json")

    def get_data(self) -> bytes:
        pieces = [self.data] if isinstance(self.data, (str, bytes, bytearray)) else self.data or []
        return b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
