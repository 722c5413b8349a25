"""Finds a checkpoint and reads what it is, without torch, transformers or its weights."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vl_tasks import UsageError, hash_files
from vl_tasks._errors import suggest

log = logging.getLogger("vl_tasks.hf")

ALIASES = {
    "florence-2": "florence-community/Florence-2-base-ft",
    "florence-2-base": "florence-community/Florence-2-base",
    "florence-2-base-ft": "florence-community/Florence-2-base-ft",
    "florence-2-large": "florence-community/Florence-2-large",
    "florence-2-large-ft": "florence-community/Florence-2-large-ft",
    "clip": "openai/clip-vit-base-patch32",
    "siglip": "google/siglip-base-patch16-224",
    "siglip2": "google/siglip2-base-patch16-224",
    "align": "kakaobrain/align-base",
    "smolvlm": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "unite": "friedrichor/Unite-Base-Qwen2-VL-2B",
    "unite-instruct": "friedrichor/Unite-Instruct-Qwen2-VL-2B",
    "gpt2": "openai-community/gpt2",
}
_MICROSOFT_FLORENCE = re.compile(r"microsoft/florence-2-((?:base|large)(?:-ft)?)", re.IGNORECASE)
# Weights, configs, vocabularies, chat templates and custom code. Not a trainer's state, nor results.
_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".jinja", ".tiktoken", ".py"}
_NOT_THE_MODEL = re.compile(r"(optimizer|scheduler|training_args|trainer_state|(\w+_)?results)\.")


@dataclass(frozen=True)
class Checkpoint:
    location: str
    """A Hub id or a folder."""
    commit: str | None
    config: dict[str, Any]

    def identity(self, cache_dir: Path | None) -> dict[str, str]:
        if self.commit:
            return {"checkpoint": self.location, "revision": self.commit}
        files = (path for path in Path(self.location).iterdir() if path.suffix in _MODEL_SUFFIXES)
        return {"files": hash_files((f for f in files if not _NOT_THE_MODEL.match(f.name)), cache_dir)}


def resolve_name(name: str) -> str:
    """An alias wins over a folder of the same name; write ./NAME for the folder."""
    if name.lower() in ALIASES:
        return ALIASES[name.lower()]
    if (microsoft := _MICROSOFT_FLORENCE.fullmatch(name)) and not Path(name).is_dir():
        native = ALIASES[f"florence-2-{microsoft[1].lower()}"]
        log.warning(
            "%s needs remote code that no longer runs; using its native conversion, %s.", name, native
        )
        return native
    return name


def find_checkpoint(name: str, revision: str | None, aliases: bool = True) -> Checkpoint:
    location = resolve_name(name) if aliases else name
    folder = Path(location).expanduser()
    if folder.is_dir() and not (aliases and name.lower() in ALIASES):
        if revision:
            raise UsageError(f"--model_args: a revision applies to the Hub, but {name} is a folder.")
        return Checkpoint(str(folder.absolute()), None, _read_config(folder / "config.json"))
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", location):
        raise UsageError(f"--model: the folder {location} does not exist.")
    path = _fetch_config(location, revision)
    # Everything is then loaded from this commit, so the weights are those that the fingerprint names.
    return Checkpoint(location, path.parent.name, _read_config(path))


def hub_commit(repository: str, file: str) -> str:
    """The current commit of a model that has this file."""
    return _fetch_config(repository, None, file).parent.name


def _fetch_config(repository: str, revision: str | None, file: str = "config.json") -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except (OSError, ValueError) as error:
        hint = suggest(repository, ALIASES) if "/" not in repository else ""
        raise UsageError(
            f"--model: '{repository}' is not an alias, a folder, or a Hub model that can be reached.{hint} "
            f"The Hub client said: {str(error).strip().splitlines()[0]}"
        ) from error


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"--model: {path.parent} has no readable config.json: {error}") from error
    if not isinstance(config, dict) or "model_type" not in config:
        raise UsageError(f"--model: {path} has no 'model_type', so it is not a transformers checkpoint.")
    return config
