"""The loopback ports at which a script expects TensorFlow Serving. Each passes a request on to the archive's model."""

from __future__ import annotations

import importlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Callable, Tuple

from smserve_worker.handlers.exchange import JSON
from smserve_worker.handlers.tfs_routes import GRPC_PREDICT

#: A function that takes a request's path and body, and returns the response's status and body.
Forward = Callable[[str, bytes], Tuple[int, bytes]]

_NO_SIZE_LIMITS = [("grpc.max_send_message_length", -1), ("grpc.max_receive_message_length", -1)]


def listen_for_rest(forward: Forward) -> int:
    """Starts an HTTP server on a free loopback port, and returns the port."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            status, body = forward(self.path.split("?")[0], self._body())
            self.send_response(status)
            self.send_header("Content-Type", JSON)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, format: str, *args: Any) -> None:
            """Disables the access log, which would drown out the script's own output."""

        def _body(self) -> bytes:
            if "chunked" not in self.headers.get("Transfer-Encoding", ""):
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            chunks = [b"start"]
            while chunks[-1]:
                chunks.append(self.rfile.read(int(self.rfile.readline(), 16)))
                self.rfile.readline()
            return b"".join(chunks[1:])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


class GrpcListener:
    """The ``Predict`` call of PredictionService. Its messages pass through as bytes."""

    def __init__(self, forward: Forward) -> None:
        grpc = importlib.import_module("grpc")
        codes = {400: grpc.StatusCode.INVALID_ARGUMENT, 404: grpc.StatusCode.NOT_FOUND}

        def predict(request: bytes, context: Any) -> bytes:
            status, body = forward(GRPC_PREDICT, request)
            if status != 200:
                context.abort(codes.get(status, grpc.StatusCode.INTERNAL), body.decode())
            return body

        _, service, method = GRPC_PREDICT.split("/")
        handler = grpc.method_handlers_generic_handler(service, {method: grpc.unary_unary_rpc_method_handler(predict)})
        self._server = grpc.server(ThreadPoolExecutor(), [handler], options=_NO_SIZE_LIMITS)
        self.port = str(self._server.add_insecure_port("127.0.0.1:0"))
        self._server.start()
        self.channel = grpc.insecure_channel(f"127.0.0.1:{self.port}", options=_NO_SIZE_LIMITS)
