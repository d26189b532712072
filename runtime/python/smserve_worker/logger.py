"""``pb_utils.Logger``, with which a model writes to the server's log."""

from __future__ import annotations

from smserve_worker.context import current


class Logger:
    INFO, WARNING, ERROR, VERBOSE = "info", "warn", "error", "debug"

    @staticmethod
    def log(message: object, level: str = INFO) -> None:
        known = level in (Logger.WARNING, Logger.ERROR, Logger.VERBOSE)
        text, length = str(message), current.channel.max_log_length
        for start in range(0, len(text) or 1, length):
            piece = text[start : start + length]
            current.channel.send({"kind": "log", "level": level if known else Logger.INFO, "text": piece})

    @staticmethod
    def log_info(message: object) -> None:
        Logger.log(message, Logger.INFO)

    @staticmethod
    def log_warn(message: object) -> None:
        Logger.log(message, Logger.WARNING)

    @staticmethod
    def log_error(message: object) -> None:
        Logger.log(message, Logger.ERROR)

    @staticmethod
    def log_verbose(message: object) -> None:
        Logger.log(message, Logger.VERBOSE)
