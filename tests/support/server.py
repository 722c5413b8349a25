"""A loopback stand-in for dataset hosts: plain files with ranges and faults, and enough of the Hub's API."""

import hashlib
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Server:
    def __init__(self, handler=None, closing_seconds=0.01):
        self._closing_seconds = closing_seconds
        self.files = {}
        self.repositories = {}
        self.faults = defaultdict(list)
        """For each path, what its next requests get: a status, a pair of a status and headers, other bytes
        with status 200, "page", "cut", or "cut silently", where no length tells that the end is missing."""
        self.serves_ranges = True
        self.requests = []
        self.bytes_sent = defaultdict(int)
        self.foreign = []
        """Requests for other hosts, which arrive here because this server is also the proxy."""
        self._listeners = []
        self.url = self._listen(handler or Handler)

    def _listen(self, handler):
        http = _Listener(("127.0.0.1", 0), handler)
        http.owner = self
        self._listeners.append(http)
        threading.Thread(target=http.serve_forever, args=(self._closing_seconds,), daemon=True).start()
        return f"http://127.0.0.1:{http.server_port}"

    def close(self):
        for http in self._listeners:
            http.shutdown()
            http.server_close()

    def put(self, path, content):
        self.files[path] = content
        return self.url + path

    def mirror(self, url, content):
        self.put("/" + url.split("://")[1].split("?")[0], content)

    def put_dataset(self, name, commit, files):
        self.repositories[name] = commit, files

    @property
    def environment(self):
        """Sends all of a child process's traffic here."""
        proxies = {name: self.url for base in ("http_proxy", "https_proxy") for name in (base, base.upper())}
        return proxies | {
            "no_proxy": "",
            "NO_PROXY": "",
            "HF_ENDPOINT": self.url,
            "VL_HARNESS_MIRROR": self.url,
        }


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Clients hang up on replies that they do not want."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.owner.foreign.append(self.path)
        self._send(403)

    def do_GET(self):
        owner, address = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if address.hostname not in (None, "127.0.0.1"):
            if not address.hostname.endswith(".127.0.0.1"):  # the stand-in's own dataset viewer
                owner.foreign.append(self.path)
            return self._send(404)
        path = unquote(address.path)
        owner.requests.append((self.command, path, dict(self.headers)))
        return self._route(path, body, parse_qs(address.query))

    do_HEAD = do_POST = do_GET

    def _route(self, path, body, query):
        owner = self.server.owner
        if match := re.fullmatch(r"/api/datasets/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?", path):
            return self._api(*match.groups(), body, query, owner.repositories)
        if match := re.fullmatch(r"/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path):
            commit, files = owner.repositories.get(match[1], ("", {}))
            content = files.get(match[3]) if match[2] in (commit, "main") else None
            return self._file(match[3], content, {"X-Repo-Commit": commit})
        return self._file(path, owner.files.get(path), {})

    def _api(self, name, action, revision, folder, body, query, repositories):
        if name not in repositories:
            return self._send(404, headers={"X-Error-Code": "RepoNotFound"})
        commit, files = repositories[name]
        if revision not in (None, "main", commit):
            return self._send(404, headers={"X-Error-Code": "RevisionNotFound"})
        entries = {path: {"type": "file", "size": len(content)} for path, content in files.items()}
        entries |= {path.rpartition("/")[0]: {"type": "directory"} for path in files if "/" in path}
        if action == "tree":
            if folder and folder not in entries:
                return self._send(404, headers={"X-Error-Code": "EntryNotFound"})
            deep = query.get("recursive", ["false"])[0].lower() == "true"
            paths = [p for p in entries if p.rpartition("/")[0] == folder or (deep and p.startswith(folder))]
        elif action == "paths-info":
            paths = [path for path in parse_qs(body.decode()).get("paths", []) if path in entries]
        else:
            siblings = [{"rfilename": path} for path in files]
            return self._send(200, json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode())
        return self._send(200, json.dumps([{"path": p, "oid": commit, **entries[p]} for p in paths]).encode())

    def _file(self, name, content, headers):
        owner = self.server.owner
        fault = owner.faults[name].pop(0) if owner.faults[name] else None
        if content is None:
            return self._send(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        if isinstance(fault, int):
            return self._send(fault)
        if isinstance(fault, tuple):
            return self._send(fault[0], headers=fault[1])
        if isinstance(fault, bytes):
            return self._send(200, fault, {"Content-Type": "text/plain"})
        if fault == "page":
            return self._send(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
        status, headers = (
            200,
            {"ETag": headers.get("ETag") or f'"{hashlib.sha1(content).hexdigest()}"'} | headers,
        )
        if owner.serves_ranges and (
            asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        ):
            first, last = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            status, content = 206, content[first : last + 1]
        sent = len(content) // 2 if fault in ("cut", "cut silently") else len(content)
        if fault == "cut silently":
            headers["Content-Length"] = None
        owner.bytes_sent[name] += sent * (self.command == "GET")
        return self._send(status, content, headers, sent)

    def _send(self, status, body=b"", headers=None, sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:sent])
        self.close_connection = self.close_connection or sent not in (None, len(body))
