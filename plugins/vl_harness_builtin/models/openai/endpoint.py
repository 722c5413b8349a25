"""A server's address and the key for it, checked without importing the SDK."""

import os
import re
from urllib.parse import urlsplit

from vl_tasks.errors import UsageError

_OPENAI_HOST = "api.openai.com"


class Endpoint:
    """Where requests go. The address defaults to `$OPENAI_BASE_URL`, and then to OpenAI's own."""

    def __init__(self, base_url: str | None, key_variable: str, plugin: str = "openai") -> None:
        base_url = base_url or os.environ.get("OPENAI_BASE_URL") or f"https://{_OPENAI_HOST}/v1"
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise UsageError(f"--model_args for {plugin}: base_url must be like http://localhost:8000/v1.")
        if "@" in address.netloc or address.query:
            raise UsageError(
                f"--model_args for {plugin}: base_url is recorded, so it may hold no password or query. "
                f"The key belongs in ${key_variable}."
            )
        self.base_url = base_url.rstrip("/")
        self.is_openai = address.hostname == _OPENAI_HOST
        self.key_variable = key_variable
        self.key = os.environ.get(key_variable, "").strip()
        if not re.fullmatch("[!-~]*", self.key):
            raise UsageError(f"${key_variable} holds a space or another character that no key has.")

    def without_key(self, text: str) -> str:
        """The server's words, fit to be shown: some servers quote the key."""
        return text.replace(self.key, "(withheld)") if self.key else text
