"""Serves the pages on loopback. It only reads, and takes no path from a request."""

from __future__ import annotations

import re
import socketserver
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from vl_tasks._base.errors import UsageError, describe
from vl_tasks._base.progress import log
from vl_tasks._viewer import pages
from vl_tasks._viewer.library import Library
from vl_tasks._viewer.photos import PREFIX, Photos
from vl_tasks._viewer.selection import NotFound

HOST = "127.0.0.1"

# Any port will do, since a tunnel may have another. A site whose own name resolves to loopback is refused.
_LOOPBACK_NAME = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_PAGES = {"/": pages.scores, "/samples": pages.samples, "/sample": pages.sample}
_STATIC = {"/viewer.css": "text/css", "/viewer.js": "text/javascript", "/icon.svg": "image/svg+xml"}
_HTML, _TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Viewer(socketserver.ThreadingTCPServer):
    """Not an `HTTPServer`, which asks a name server who it is."""

    allow_reuse_address = sys.platform != "win32"  # there it would take a port that is in use
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, library: Library, port: int) -> None:
        super().__init__((HOST, port), _Handler)
        self.library, self.photos = library, Photos()
        self.url = f"http://{HOST}:{self.server_address[1]}/"

    def get_ready(self) -> None:
        """Does ahead what would delay the first pages. A fault is left for the page that meets it."""
        with suppress(Exception):
            self.library.open_ahead()
            for page in (pages.scores, pages.samples):
                page(self.library, self.photos, {})

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug(
            "A connection ended early:", exc_info=True
        )  # as when the user moves on before a photo has come


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if not _LOOPBACK_NAME.fullmatch(self.headers.get("Host", "")):
            self._send(HTTPStatus.FORBIDDEN, _TEXT, b"The viewer answers only as localhost or 127.0.0.1.\n")
            return
        try:
            content_type, content = self._content()
        except NotFound as error:
            self._send_error(HTTPStatus.NOT_FOUND, error)
        except Exception as error:
            log.warning("%s", describe(error))
            log.debug("The page failed:", exc_info=error)
            is_input = isinstance(error, UsageError)
            self._send_error(HTTPStatus.CONFLICT if is_input else HTTPStatus.INTERNAL_SERVER_ERROR, error)
        else:
            self._send(HTTPStatus.OK, content_type, content)

    def _content(self) -> tuple[str, bytes]:
        path, _, query_text = self.path.partition("?")
        server, query = self.server, dict(parse_qsl(query_text))
        if path in _STATIC:
            return _STATIC[path], (Path(__file__).parent / "static" / path[1:]).read_bytes()
        if path.startswith(PREFIX) and (jpeg := server.photos.jpeg(path)):
            return "image/jpeg", jpeg
        if path == "/line":
            return _TEXT, pages.line(server.library, query)
        if path not in _PAGES:
            raise NotFound("There is no such page.")
        server.library = server.library.refreshed()
        return _HTML, _PAGES[path](server.library, server.photos, query).encode(errors="replace")

    def _send_error(self, status: HTTPStatus, error: Exception) -> None:
        page = pages.render("error.html", library=self.server.library, message=describe(error))
        self._send(status, _HTML, page.encode(errors="replace"))

    def _send(self, status: HTTPStatus, content_type: str, content: bytes) -> None:
        self.send_response(status)
        own = {
            "Content-Type": content_type,
            "Content-Length": str(len(content)),
            "Cache-Control": "private, max-age=3600" if content_type == "image/jpeg" else "no-cache",
        }
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)
