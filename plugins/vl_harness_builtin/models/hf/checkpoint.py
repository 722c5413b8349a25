"""Finds a checkpoint and reads what it is, without torch, transformers or its weights."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vl_tasks.errors import UsageError, did_you_mean
from vl_tasks.model import hash_files
from vl_tasks.types import Json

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
_CONFIG, _ADAPTER_CONFIG = "config.json", "adapter_config.json"
_IMAGE_FILES = ("preprocessor_config.json", "processor_config.json")
_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or one commit of a Hub repository, with the JSON file that says what it holds."""

    location: str
    """A Hub id or a folder."""
    commit: str | None
    config: dict[str, Any]
    peft: Checkpoint | None = None
    """A PEFT adapter to apply to these weights."""
    processor: Checkpoint | None = None
    """Where the user wants the processor taken from."""

    def identity(self, cache_dir: Path | None) -> dict[str, Json]:
        """Its part of a fingerprint: the commit, or a hash of the folder's files."""
        parts = {"peft": self.peft, "processor": self.processor}
        others = {name: part.identity(cache_dir) for name, part in parts.items() if part}
        if self.commit:
            return {"checkpoint": self.location, "revision": self.commit, **others}
        files = (path for path in Path(self.location).iterdir() if path.suffix in _MODEL_SUFFIXES)
        hashed = hash_files((file for file in files if not _NOT_THE_MODEL.match(file.name)), cache_dir)
        return {"files": hashed, **others}

    def file(self, name: str) -> Path | None:
        """The file on this machine, downloaded if need be; `None` if the checkpoint has none."""
        if self.commit:
            return _hub_file(self.location, self.commit, name)
        path = Path(self.location, name)
        return path if path.is_file() else None

    def settings(self, name: str) -> dict[str, Any]:
        """The content of one of its JSON files; empty if it has no such file."""
        return _read_json(self, name) if self.file(name) else {}

    def image_source(self) -> Checkpoint:
        """Where its image processor is taken from."""
        return self._source_of(_IMAGE_FILES)

    def tokenizer_source(self) -> Checkpoint:
        """Where its tokenizer is taken from."""
        return self._source_of(_TOKENIZER_FILES)

    def processor_source(self) -> Checkpoint:
        """Where its processor is taken from, before any part of it is replaced."""
        return self.image_source() if self.image_source() is self.tokenizer_source() else self

    def _source_of(self, files: Sequence[str]) -> Checkpoint:
        """The user's choice wins over an adapter's own files, and those over its base's."""
        if self.processor:
            return self.processor
        return self.peft if self.peft and any(map(self.peft.file, files)) else self

    @property
    def quantisation(self) -> dict[str, Json] | None:
        """Its `quantization_config`, if it has one."""
        text = self.config.get("text_config") or {}
        return self.config.get("quantization_config") or text.get("quantization_config")


def resolve_name(name: str) -> str:
    """The Hub id or folder that a name stands for. An alias wins over a folder; write ./NAME for that."""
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
    """A checkpoint with weights of its own."""
    return _with_model_config(_locate(name, revision, aliases, [_CONFIG]))


def find_model(name: str, revision: str | None, peft: str | None, processor: str | None) -> Checkpoint:
    """What `hf:NAME` stands for: a checkpoint, or a PEFT adapter together with its base."""
    # A revision of one of Microsoft's ids means nothing in the repository of its conversion.
    aliases = not (revision and _MICROSOFT_FLORENCE.fullmatch(name))
    found = _locate(name, revision, aliases, [_CONFIG, _ADAPTER_CONFIG])
    if _is_adapter(found):
        if peft:
            raise UsageError(f"--model_args: peft needs a base model, but {name} is itself an adapter.")
        adapter = _with_adapter_config(found)
        model = replace(_base_of(adapter, name), peft=adapter)
    else:
        model = _with_model_config(found)
    if peft:
        model = replace(model, peft=_with_adapter_config(_locate(peft, None, False, [_ADAPTER_CONFIG])))
    if processor:
        files = [_CONFIG, "tokenizer_config.json", "preprocessor_config.json"]
        model = replace(model, processor=_locate(processor, None, True, files))
    return model


def hub_commit(repository: str, file: str) -> str:
    """The current commit of a model that has this file."""
    return _commit(repository, None, [file])


def _locate(name: str, revision: str | None, aliases: bool, files: list[str]) -> Checkpoint:
    """The folder or the commit, with no config read yet. On the Hub it has to hold one of `files`."""
    location = resolve_name(name) if aliases else name
    folder = Path(location).expanduser()
    if folder.is_dir() and not (aliases and name.lower() in ALIASES):
        if revision:
            raise UsageError(f"--model_args: a revision applies to the Hub, but {name} is a folder.")
        return Checkpoint(str(folder.absolute()), None, {})
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", location):
        raise UsageError(f"--model: the folder {location} does not exist.")
    # Everything is then loaded from this commit, so the weights are those that the fingerprint names.
    return Checkpoint(location, _commit(location, revision, files), {})


def _commit(repository: str, revision: str | None, files: list[str]) -> str:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, GatedRepoError

    errors = []
    for file in files:
        try:
            return Path(hf_hub_download(repository, file, revision=revision)).parent.name
        except GatedRepoError as error:
            raise UsageError(
                f"{constants.ENDPOINT}/{repository} is gated. "
                "Accept its terms on that page, then run `hf auth login`."
            ) from error
        except (OSError, ValueError, EntryNotFoundError) as error:
            errors.append(error)
            if not isinstance(error, EntryNotFoundError):
                break
    hint = did_you_mean(repository, ALIASES) if "/" not in repository else ""
    raise UsageError(
        f"--model: '{repository}' is not an alias, a folder, or a Hub model that can be reached.{hint} "
        f"The Hub client said: {str(errors[0]).strip().splitlines()[0]}"
    ) from errors[0]


def _hub_file(repository: str, commit: str, name: str) -> Path | None:
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    if try_to_load_from_cache(repository, name, revision=commit) is _CACHED_NO_EXIST:
        return None
    try:
        return Path(hf_hub_download(repository, name, revision=commit))
    except EntryNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"Cannot fetch {name} of {repository}: {error}") from error


def _is_adapter(found: Checkpoint) -> bool:
    """Some adapters come with their base's config.json. With weights beside them, transformers joins the two."""
    if found.file(_ADAPTER_CONFIG) is None:
        return False
    return found.commit is not None or not any(found.file(name) for name in WEIGHT_FILES)


def _base_of(adapter: Checkpoint, name: str) -> Checkpoint:
    advice = f"Name the base yourself: --model hf:BASE --model_args peft={name}"
    base = adapter.config.get("base_model_name_or_path")
    if not base:
        raise UsageError(f"--model: {name} is a PEFT adapter that does not name its base. {advice}")
    try:
        # No aliases: the adapter fits the very weights that it was trained on.
        return find_checkpoint(str(base), adapter.config.get("revision"), aliases=False)
    except UsageError as error:
        reason = str(error).removeprefix("--model: ")
        raise UsageError(f"--model: {name} is a PEFT adapter for {base}, but {reason} {advice}") from error


def _with_adapter_config(found: Checkpoint) -> Checkpoint:
    config = _read_json(found, _ADAPTER_CONFIG)
    if "peft_type" not in config:
        raise UsageError(f"--model: the {_ADAPTER_CONFIG} of {found.location} has no 'peft_type'.")
    return replace(found, config=config)


def _with_model_config(found: Checkpoint) -> Checkpoint:
    config = _read_json(found, _CONFIG)
    # timm's and BridgeTower's released configs do not name their type.
    if "pretrained_cfg" in config:
        config.setdefault("model_type", "timm_wrapper")
    if "link_tower_type" in config:
        config.setdefault("model_type", "bridgetower")
    if "model_type" not in config:
        raise UsageError(
            f"--model: the {_CONFIG} of {found.location} has no 'model_type', "
            "so it is not a transformers checkpoint."
        )
    return replace(found, config=config)


def _read_json(found: Checkpoint, name: str) -> dict[str, Any]:
    path = found.file(name) or Path(found.location, name)
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"--model: {found.location} has no readable {name}: {error}") from error
    if not isinstance(content, dict):
        raise UsageError(f"--model: {path} does not hold a JSON object.")
    return content
