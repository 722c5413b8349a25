"""The output folder. It holds the runs of one model, and another model's is never overwritten."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import jsonlines

from vl_tasks._errors import UsageError
from vl_tasks._files import atomic_writer, json_bytes, write_atomically

Document = Mapping[str, Any]


def new_folder_name(model: str) -> Path:
    name = re.sub(r"[^\w.+-]+", "_", re.split(r"[:/\\]", model.rstrip("/\\"))[-1])[:80]
    stem = f"{name}_{datetime.now():%Y%m%d_%H%M%S}_{os.getpid()}"
    candidates = (Path("results") / (f"{stem}_{n}" if n else stem) for n in itertools.count())
    return next(path for path in candidates if not path.exists())


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._results = path, path / "results.json"

    def check(self, document: Document) -> dict[str, Any] | None:
        """Refuses a folder that this run may not write to. Returns the results that are there already."""
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise UsageError(f"--output_path: {nearest} is not a folder that can be written to.")
        if not self._results.exists():
            return None
        try:
            earlier = json.loads(self._results.read_bytes())
            version, model, date = int(earlier["format_version"]), dict(earlier["model"]), earlier["date"]
        except (ValueError, KeyError, TypeError):
            raise self._refusal("a results.json that vl-harness did not write") from None
        if version > document["format_version"]:
            raise self._refusal("a run of a later release of vl-harness")
        fingerprint = document["model"]["fingerprint"]
        if date != document["date"] and (fingerprint is None or fingerprint != model.get("fingerprint")):
            is_namesake = model.get("name") == document["model"]["name"]
            other = ", whose weights, options or libraries may differ" if is_namesake else ""
            raise self._refusal(f"a run of {model.get('name')}{other}")
        return earlier

    def _refusal(self, what: str) -> UsageError:
        return UsageError(f"--output_path: {self.path} holds {what}. Choose another folder.")

    def save_samples(
        self, document: Document, task: str, lines: Iterable[Mapping[str, Any]], submission: Any
    ) -> None:
        self.check(document)
        with atomic_writer(self.path / "samples" / f"{task}.jsonl") as stream:
            jsonlines.Writer(stream, dumps=json_bytes).write_all(lines)
        if submission is not None:
            # In ASCII, which the benchmarks' own tools read in any locale.
            write_atomically(self.path / "submissions" / f"{task}.json", json.dumps(submission).encode())

    def save_results(self, document: Document, sections: Sequence[str]) -> dict[str, Any]:
        """Tasks of an earlier run stay, unless this run scored them again. A group over those is dropped."""
        merged = dict(document)
        if earlier := self.check(document):
            replaced = set(document["results"])
            for group, members in earlier["group_subtasks"].items():
                replaced.update([group] if replaced.intersection(members) else [])
            for section in sections:
                kept = {
                    name: value for name, value in earlier.get(section, {}).items() if name not in replaced
                }
                merged[section] = kept | document[section]
        write_atomically(self._results, json_bytes(merged, indent=2) + b"\n")
        return merged

    def read(self) -> dict[str, Any]:
        document = json.loads(self._results.read_bytes())
        document["samples"] = {}
        for task in document["counts"]:
            with jsonlines.open(self.path / "samples" / f"{task}.jsonl", loads=json.loads) as lines:
                document["samples"][task] = list(lines)
        return document
