#!/usr/bin/env python3
"""Replay recorded Triton exchanges against a server and report every difference.

    run.py --server 'npx smserve' [SUITE_DIR ...]

Each suite holds `repository/` and `cases.json`. The server is started once per suite, on loopback, as
`SERVER serve REPOSITORY --host 127.0.0.1 --port N`, with the suite's environment. A case with
`differs_from_triton` requires a better answer than Triton 2.59.1 gave. Standard library only.
"""

import argparse
import base64
import contextlib
import http.client
import json
import math
import os
import pathlib
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time

BINARY = "application/vnd.sagemaker-triton.binary+json;json-header-size="
NO_SEQUENCE = {"sequence_id": 0, "sequence_start": False, "sequence_end": False}


def call(port, method, path, body=None, headers=None, timeout=20):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)) as connection:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.getheader("Content-Type", ""), reply.read()


@contextlib.contextmanager
def serving(command, arguments, env, wait=180):
    """Start a server, wait for /ping, yield (port, process), then stop its process group."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    argv = [*shlex.split(command), "serve", *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)]
    quiet = {"ORT_DISABLE_TELEMETRY": "1", "AWS_EC2_METADATA_DISABLED": "true", "PYTHONDONTWRITEBYTECODE": "1"}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv, env={**os.environ, **quiet, **env}, stdout=log, stderr=log, start_new_session=True
        )
        try:
            deadline = time.time() + wait
            while True:
                with contextlib.suppress(OSError, http.client.HTTPException):
                    if call(port, "GET", "/ping", timeout=2)[0] == 200:
                        break
                if process.poll() is not None or time.time() > deadline:
                    log.seek(0)
                    raise RuntimeError("never became healthy: " + log.read()[-400:].decode(errors="replace"))
                time.sleep(0.02)
            yield port, process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def observe(port, case):
    """Send one case and return what a client can rely on in the reply."""
    body = base64.b64decode(case["body_base64"]) if "body_base64" in case else case["body"].encode()
    status, content_type, data = call(port, "POST", "/invocations", body, case["headers"])
    if status != 200:
        return {"status": status, "error": json.loads(data)["error"]}
    if content_type.startswith(BINARY):
        size = int(content_type[len(BINARY) :])
        return {"status": 200, "json": json.loads(data[:size]), "binary_base64": base64.b64encode(data[size:]).decode()}
    if content_type.startswith("text/event-stream"):
        return {
            "status": 200,
            "events": [json.loads(line[5:]) for line in data.decode().splitlines() if line.startswith("data:")],
        }
    return {"status": 200, "json": json.loads(data)}


def same(want, got):
    if isinstance(want, dict):
        return isinstance(got, dict) and want.keys() == got.keys() and all(same(want[key], got[key]) for key in want)
    if isinstance(want, list):
        return isinstance(got, list) and len(want) == len(got) and all(map(same, want, got))
    if isinstance(want, float) and type(got) in (int, float):
        return math.isclose(want, got, rel_tol=1e-5, abs_tol=1e-7) or (math.isnan(want) and math.isnan(got))
    return want == got and isinstance(want, bool) == isinstance(got, bool)


def normalised(reply):
    """Drop what carries no meaning: the order of JSON outputs, and the unset sequence flags in an ensemble's reply."""
    if "outputs" not in reply.get("json", {}):
        return reply
    body = {key: value for key, value in reply["json"].items() if (key, value) != ("parameters", NO_SEQUENCE)}
    if "binary_base64" not in reply:
        body["outputs"] = sorted(body["outputs"], key=lambda output: output["name"])
    return {**reply, "json": body}


def matches(case, got):
    want = case["expect"]
    if want["status"] == 200:
        return same(normalised(want), normalised(got))
    return got["status"] == want["status"] and all(word in got["error"] for word in case.get("error_names", []))


def replay(command, suite):
    spec = json.loads((suite / "cases.json").read_text())
    passed = 0
    try:
        with serving(command, [suite / "repository"], spec["env"]) as (port, _):
            for case in spec["cases"]:
                try:
                    got = observe(port, case)
                except (OSError, ValueError, KeyError, TypeError, http.client.HTTPException) as error:
                    got = {"status": None, "error": repr(error)}
                if matches(case, got):
                    passed += 1
                else:
                    print(f"{suite.name}/{case['name']}")
                    print(f"  want {json.dumps(case['expect'])[:300]}\n  got  {json.dumps(got)[:300]}")
    except (RuntimeError, OSError) as error:
        print(f"{suite.name}: {error}")
    return passed, len(spec["cases"]) - passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--server", required=True)
    parser.add_argument("suites", nargs="*", type=pathlib.Path)
    options = parser.parse_args()
    suites = options.suites or sorted(path.parent for path in pathlib.Path(__file__).parent.glob("*/cases.json"))
    results = [replay(options.server, suite.resolve()) for suite in suites]
    passed, failed = sum(r[0] for r in results), sum(r[1] for r in results)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
