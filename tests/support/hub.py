"""A loopback Hugging Face Hub that redirects, signs, limits and gates requests as the real one does.

The replies follow the Hub's documentation (`docs/hub/rate-limits.md` of huggingface/hub-docs), the headers that
`huggingface_hub` reads, and replies that its users have published. Xet's own protocol is not offered.
"""

import hashlib
import json
import math
import mmap
import re
import threading
import time
from pathlib import Path
from urllib.parse import quote

from support.server import Handler, Server

_IN_LARGE_FILE_STORAGE = (".safetensors", ".bin", ".model", ".parquet", ".zip", ".tar", ".gz", ".png", ".jpg")


class Hub(Server):
    """Also serves plain files, as `Server` does."""

    def __init__(self, quota=3000, window=300):
        super().__init__(_HubHandler)
        self.storage_url = self._listen(_HubHandler)
        """The other host, where the signed addresses are."""
        self.models = {}
        self.quota, self.window = quota, window
        """So many `/resolve/` requests are answered in each fixed window of so many seconds."""
        self.refusals = 0
        self.uses_of_an_address = math.inf
        """A signed address expires after so many requests, since a test cannot wait for an hour."""
        self.gated = {}
        """For each gated repository, the tokens that have access."""
        self._lock = threading.Lock()
        self.window_end, self._used = 0, 0
        self._signed = []
        self._digests = {}

    def put_model(self, name, folder, commit="1" * 40):
        """Serves the folder's files, without reading them into memory."""
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        self.models[name] = commit, {path.relative_to(folder).as_posix(): _mapped(path) for path in paths}

    @property
    def resolves(self):
        return [path for _, path, _ in self.requests if "/resolve/" in path]

    def digest(self, content, is_large):
        """SHA-256 for a file in large file storage, and else Git's id of the blob."""
        if id(content) not in self._digests:
            digest = hashlib.sha256() if is_large else hashlib.sha1(b"blob %d\0" % len(content))
            digest.update(content)
            self._digests[id(content)] = content, digest.hexdigest()
        return self._digests[id(content)][1]

    def count_request(self):
        """Whether it is within the quota, and the headers that every reply carries."""
        with self._lock:
            now = time.monotonic()
            if now >= self.window_end:
                self.window_end, self._used = now + self.window, 0
            self._used += 1
            self.refusals += self._used > self.quota
            left, seconds = max(0, self.quota - self._used), math.ceil(self.window_end - now)
            return self._used <= self.quota, {
                "RateLimit": f'"resolvers";r={left};t={seconds}',
                "RateLimit-Policy": f'"fixed window";"resolvers";q={self.quota};w={self.window}',
            }

    def sign(self, name, content):
        with self._lock:
            self._signed.append({"name": name, "content": content, "uses": 0})
            query = f"Expires={int(time.time()) + 3600}&Signature={len(self._signed) - 1}"
        return f"{self.storage_url}/xet-bridge-us/{self.digest(content, True)}?{query}"

    def redeem(self, signature):
        """The file behind a signed address, unless that has expired."""
        with self._lock:
            signed = self._signed[int(signature)]
            signed["uses"] += 1
            return signed if signed["uses"] <= self.uses_of_an_address else None


def _mapped(path):
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""


class _HubHandler(Handler):
    def _route(self, path, body, query):
        if path.startswith("/xet-bridge-us/"):
            return self._signed_file(query["Signature"][0])
        if match := re.fullmatch(r"/api/resolve-cache/(dataset|model)s/([^/]+/[^/]+)/([^/]+)/(.+)", path):
            return self._small_file(*match.groups())
        if match := re.fullmatch(r"/api/(dataset|model)s/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?", path):
            kind, name, *rest = match.groups()
            if name not in self._repositories(kind):
                return self._send(*self._denial(kind, name))
            return self._api(name, *rest, body, query, self._repositories(kind))
        if match := re.fullmatch(r"(/datasets)?/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path):
            return self._resolve("dataset" if match[1] else "model", *match.groups()[1:])
        return super()._route(path, body, query)

    def _repositories(self, kind):
        return self.server.owner.repositories if kind == "dataset" else self.server.owner.models

    def _denial(self, kind, name):
        """The reply if the repository's files may not be read. A stranger is not told whether it exists."""
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if name not in self._repositories(kind):
            if token:
                return _error(404, "RepoNotFound", "Repository not found")
            return _error(401, None, "Invalid username or password.")
        if token in self.server.owner.gated.get(name, [token]):
            return None
        opening = f"Access to {kind} {name} is restricted"
        if token:
            return _error(403, "GatedRepo", f"{opening} and you are not in the authorized list.")
        return _error(401, "GatedRepo", f"{opening}. You must have access to it and be authenticated.")

    def _resolve(self, kind, name, revision, file):
        hub = self.server.owner
        is_allowed, headers = hub.count_request()
        if not is_allowed:
            return self._send(429, headers=headers)
        if denial := self._denial(kind, name):
            return self._send(denial[0], denial[1], denial[2] | headers)
        commit, files = self._repositories(kind)[name]
        if revision not in ("main", commit):
            return self._send(404, headers=headers | {"X-Error-Code": "RevisionNotFound"})
        headers["X-Repo-Commit"] = commit
        if file not in files:
            return self._send(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        content, is_large = files[file], file.endswith(_IN_LARGE_FILE_STORAGE)
        headers["X-Linked-ETag"] = f'"{hub.digest(content, is_large)}"'
        if is_large:
            headers |= {"X-Linked-Size": len(content), "Location": hub.sign(file, content)}
            return self._send(302, headers=headers)
        location = f"/api/resolve-cache/{kind}s/{name}/{commit}/{quote(file)}"
        return self._send(307, headers=headers | {"Location": location})

    def _small_file(self, kind, name, commit, file):
        if denial := self._denial(kind, name):
            return self._send(*denial)
        content = self._repositories(kind)[name][1][file]
        tag = f'"{self.server.owner.digest(content, False)}"'
        return self._file(file, content, {"X-Repo-Commit": commit, "ETag": tag})

    def _signed_file(self, signature):
        if "Authorization" in self.headers:  # S3 takes only one way of signing in
            return self._send(400)
        if (signed := self.server.owner.redeem(signature)) is None:
            return self._send(403, b"<Error><Code>AccessDenied</Code></Error>", {"Content-Type": "text/xml"})
        tag = f'"{self.server.owner.digest(signed["content"], True)}"'
        return self._file(signed["name"], signed["content"], {"ETag": tag})


def _error(status, code, message):
    body = json.dumps({"error": message}).encode()
    return (
        status,
        body,
        {"X-Error-Code": code, "X-Error-Message": message, "Content-Type": "application/json"},
    )


def files_of_configs(configs):
    """The files of a dataset as `push_to_hub` lays it out. `configs` maps a config and a split to Parquet bytes."""
    paths = {(name, split): f"{name}/{split}-00000-of-00001.parquet" for name, split in configs}
    listed = [
        {
            "config_name": name,
            "data_files": [
                {"split": split, "path": paths[name, split]} for other, split in configs if other == name
            ],
        }
        for name in dict.fromkeys(name for name, _ in configs)
    ]
    card = f"---\nconfigs: {json.dumps(listed)}\n---\n"
    return {"README.md": card.encode()} | {paths[key]: content for key, content in configs.items()}
