"""A real multi-model server on loopback, and the requests that SageMaker would send to it."""

from __future__ import annotations

import http.client
import json
import re
import subprocess
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

#: The timeout is long because a first load may wait for the driver to compile kernels.
_TIMEOUT_SECONDS = 300


class Failure(Exception):
    """The server did something other than what a step expects."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


class Reply(NamedTuple):
    status: int
    text: str

    def expect(self, status: int, pattern: str = "") -> Reply:
        wanted = f"{status} with {pattern!r}" if pattern else status
        require(
            self.status == status and re.search(pattern, self.text), f"got {self.status}, not {wanted}: {self.text}"
        )
        return self


class Server:
    def __init__(self, command: list[str], variables: dict[str, str]) -> None:
        self.lines: list[str] = []
        self._process = subprocess.Popen(
            command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._process.stdout or ():
            self.lines.append(line.rstrip())

    def logged(self, event: str, **fields: str) -> dict[str, Any]:
        """Waits for a log record and returns it, since the log may lag behind a response."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            records: list[dict[str, Any]] = [json.loads(line) for line in self.lines if f'"event":"{event}"' in line]
            for record in records:
                if fields.items() <= record.items():
                    return record
            time.sleep(0.02)
        raise Failure(f"the server never logged {event!r}")

    def call(self, method: str, path: str, body: object = None) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", self.logged("ready")["port"], timeout=_TIMEOUT_SECONDS)
        try:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"content-type": "application/json"})
            response = connection.getresponse()
            return Reply(response.status, response.read().decode())
        finally:
            connection.close()

    def load(self, archive: Path) -> Reply:
        return self.call("POST", "/models", {"model_name": archive.name, "url": str(archive)})

    def invoke(self, archive: Path, body: object) -> Reply:
        return self.call("POST", f"/models/{archive.name}/invoke", body)

    def send(self, archive: Path, x: Any) -> Reply:
        tensor = {"name": "x", "datatype": "FP32", "shape": np.shape(x), "data": np.ravel(x).tolist()}
        return self.invoke(archive, {"inputs": [tensor]})

    def infer(self, archive: Path, x: Any) -> Any:
        [output] = json.loads(self.send(archive, x).expect(200).text)["outputs"]
        return np.reshape(output["data"], output["shape"])

    def gauges(self, name: str) -> list[float]:
        text = self.call("GET", "/metrics").expect(200).text
        return [float(value) for value in re.findall(rf"^{name}\b.* (\S+)$", text, re.MULTILINE)]

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()
