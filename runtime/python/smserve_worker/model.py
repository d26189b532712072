"""What the worker asks of every adapter."""

from __future__ import annotations

from smserve_worker.channel import Message


class Model:
    #: The completed config, if the model changed it.
    config: Message | None = None
    #: The tensors of the model's file, against which the front completes and checks the config.
    signature: Message | None = None
    checks_readiness = False

    def execute(self, parts: list[Message]) -> list[Message]:
        """Answers each request of a batch, in order."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        return True

    def unload(self) -> None:
        """The process ends next, so only users' code has anything to do here."""
