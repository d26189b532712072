"""The exceptions with which a script refuses a request."""

from smserve_worker.errors import Refusal


class ClientError(Refusal):
    def __init__(self, message: object = "") -> None:
        super().__init__("MODEL_REJECTED_INPUT", str(message))


class UnsupportedFormatError(Refusal):
    def __init__(self, content_type: object, **_details: object) -> None:
        super().__init__("MEDIA_TYPE_UNSUPPORTED", f"the script does not support the type {content_type!r}")
