"""The interface that the worker expects of every backend adapter."""

from __future__ import annotations

from smserve_worker.channel import Message


class Model:
    #: The completed config, if the model changed it.
    config: Message | None = None
    #: The inputs and outputs in the model file, which the front process uses to complete and check the config.
    signature: Message | None = None
    checks_readiness = False
    #: Set by a model that gains from being given the requests that are waiting as one batch.
    grouping: Message | None = None

    def execute(self, parts: list[Message]) -> list[Message]:
        """Returns one response for each request of a batch, in order."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        return True

    def unload(self) -> None:
        """Runs the user's cleanup code. Other adapters need no cleanup, because the process exits next."""
