"""A download host on loopback that can be slow, break connections and refuse for a while."""

import re
import ssl
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIECE = 1 << 16


@dataclass
class Mirror:
    url: str
    files: dict[str, bytes] = field(default_factory=dict)
    requests: list[str] = field(default_factory=list)
    cut: set[str] = field(default_factory=set)  # these never get past their middle
    refusals: int = 0  # so many requests for each file are refused, before it is served
    refusal_status: int = 503
    refused: Counter[str] = field(default_factory=Counter)  # so far
    resumes: bool = True
    bytes_a_second: float = float("inf")  # on each connection
    breaks_after: int | None = None  # bytes, on each connection
    breaks: int = 0  # so far


class _Handler(BaseHTTPRequestHandler):
    mirror: Mirror

    def do_GET(self) -> None:
        mirror, name = self.mirror, self.path.lstrip("/")
        mirror.requests.append(name)
        if mirror.refused[name] < mirror.refusals:
            mirror.refused[name] += 1
            self.send_error(mirror.refusal_status)
        elif name not in mirror.files:
            self.send_error(404)
        else:
            with suppress(ConnectionError):  # a client that resumes hangs up on its first request
                self._send(name)

    def _send(self, name: str) -> None:
        mirror, content = self.mirror, memoryview(self.mirror.files[name])
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")) if mirror.resumes else None
        start, size = int(asked[1]) if asked else 0, len(content)
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.send_header("Content-Disposition", "attachment")  # by which gdown tells a file from Google Drive's pages
        self.send_header("Content-Length", str(size - start))
        self.end_headers()
        sent = content[start : size // 2 if name in mirror.cut else size][: mirror.breaks_after]
        for offset in range(0, len(sent), PIECE):
            self.wfile.write(sent[offset : offset + PIECE])
            time.sleep(PIECE / mirror.bytes_a_second)
        mirror.breaks += start + len(sent) < size

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def serving(tls: ssl.SSLContext | None = None) -> Iterator[Mirror]:
    handler = type("Handler", (_Handler,), {})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        handler.mirror = Mirror(f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield handler.mirror
        finally:
            server.shutdown()
