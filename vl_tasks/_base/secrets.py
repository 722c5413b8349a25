"""Options that are named like a secret. All are withheld from the record, but only some are credentials."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any

_WITHHELD = "(withheld)"
_SECRET_NAME = re.compile(r"(^|_)(token|key|secret|password)$", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(
    r"(^|_)(secret|password|(api|access|auth|bearer|refresh|session|secret|private|license|subscription"
    r"|hf|hub|huggingface|github|openai|anthropic|azure|gemini|google|aws)_(token|key))$",
    re.IGNORECASE,
)
_PROVIDERS_KEY = re.compile(r"(sk-|hf_|AIza)[\w-]*[A-Za-z0-9]{12}[\w-]*")
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{20}")


def for_the_record(arguments: Mapping[str, object]) -> dict[str, Any]:
    """JSON data without anything that is named like a secret."""
    return _as_json(
        {name: _WITHHELD if _SECRET_NAME.search(name) else each for name, each in arguments.items()}
    )


def without_credentials(options: Mapping[str, object]) -> dict[str, Any]:
    """JSON data without credentials. An option such as `task_token` stays, since it changes the outputs."""
    return _as_json(
        {name: _WITHHELD if _is_credential(name, each) else each for name, each in options.items()}
    )


def opaque_options(options: Mapping[str, object]) -> list[str]:
    """The names of those that hold a Python object, of which a fingerprint would know only the type."""
    opaque = []
    for name, value in options.items():
        try:
            json.dumps(value, default=os.fspath)
        except TypeError:
            if not _is_credential(name, value):
                opaque.append(name)
    return opaque


def _is_credential(name: str, value: object) -> bool:
    """In doubt it is none: a changed key then costs a recomputation, where the other mistake costs a wrong score."""
    if not _SECRET_NAME.search(name):
        return False
    if _CREDENTIAL_NAME.search(name) or _PROVIDERS_KEY.fullmatch(str(value)):
        return True
    return name.lower() in ("token", "key") and (value is True or bool(_RANDOM_RUN.search(str(value))))


def _as_json(values: Mapping[str, object]) -> dict[str, Any]:
    return json.loads(json.dumps(values, default=_describe_object), parse_constant=str)


def _describe_object(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else f"<{type(value).__name__}>"
