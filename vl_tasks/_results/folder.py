"""The output folder. It holds the runs of one model, and another model's is never overwritten."""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import jsonlines

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import atomic_writer, file_state, hash_file, json_bytes, write_atomically

Document = Mapping[str, Any]

_ABOUT_THE_WHOLE_RUN = ("model", "config", "environment")


def new_folder_name(model: str) -> Path:
    name = re.sub(r"[^\w.+-]+", "_", re.split(r"[:/\\]", model.rstrip("/\\"))[-1])[:80]
    stem = f"{name}_{datetime.now():%Y%m%d_%H%M%S}_{os.getpid()}"
    candidates = (Path("results") / (f"{stem}_{n}" if n else stem) for n in itertools.count())
    return next(path for path in candidates if not path.exists())


class OutputFolder:
    """Where a run saves its tasks. A task's results are only ever beside the samples that they came from."""

    def __init__(self, path: Path) -> None:
        self.path, self._results = path, path / "results.json"
        self._own_samples: dict[Path, tuple[str, str]] = {}
        """The state and the hash of each samples file that this run has written."""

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
        for path, (state, digest) in self._own_samples.items():
            if path.exists() and file_state(path) != state and hash_file(path) != digest:
                raise self._refusal(f"another run, which has just replaced this one's {path.stem}")
        return earlier

    def _refusal(self, what: str) -> UsageError:
        return UsageError(f"--output_path: {self.path} holds {what}. Choose another folder.")

    def save_samples(
        self, document: Document, task: str, lines: Iterable[Mapping[str, Any]], submission: Any
    ) -> None:
        """The task's earlier results go first, so that a kill cannot leave them beside the new samples."""
        path, submission_path = self._samples_of(task), self.path / "submissions" / f"{task}.json"
        with _locked(self.path):
            earlier = self.check(document)
            if earlier is None:
                self._write_results(_without(document, {task}))  # from now on the folder is this model's
            elif task in earlier["results"]:
                self._write_results(_without(earlier, {task}) | {"complete": False})
            with atomic_writer(path) as stream:
                jsonlines.Writer(stream, dumps=json_bytes).write_all(lines)
            self._own_samples[path] = file_state(path), hash_file(path)
            if submission is None:
                submission_path.unlink(missing_ok=True)
            else:
                # In ASCII, which the benchmarks' own tools read in any locale.
                write_atomically(submission_path, json.dumps(submission).encode())

    def save_results(self, document: Document, sections: Sequence[str]) -> dict[str, Any]:
        """Tasks of an earlier run stay, unless this run scored them again. A group over those is dropped."""
        merged = dict(document)
        with _locked(self.path):
            if earlier := self.check(document):
                kept = _without(earlier, set(document["results"]))
                merged |= {section: kept.get(section, {}) | document[section] for section in sections}
            self._write_results(merged)
        return merged

    def _write_results(self, document: Document) -> None:
        write_atomically(self._results, json_bytes(document, indent=2) + b"\n")

    def _samples_of(self, task: str) -> Path:
        return self.path / "samples" / f"{task}.jsonl"

    def read_results(self) -> dict[str, Any]:
        return json.loads(self._results.read_bytes())

    def read_samples(self) -> dict[str, list[Any]]:
        samples = {}
        for task in self.read_results()["counts"]:
            with jsonlines.open(self._samples_of(task), loads=json.loads) as lines:
                samples[task] = list(lines)
        return samples


def _without(document: Document, tasks: set[str]) -> dict[str, Any]:
    """The results without these tasks, and without the groups over them."""
    dropped = set(tasks)
    for group, members in document["group_subtasks"].items():  # a group comes after those that it holds
        if dropped.intersection(members):
            dropped.add(group)
    return {
        key: {name: each for name, each in value.items() if name not in dropped}
        if isinstance(value, dict) and key not in _ABOUT_THE_WHOLE_RUN
        else value
        for key, value in document.items()
    }


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One run at a time checks and writes the folder. The system lifts the lock of a run that is killed."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".lock"
    while True:
        with path.open("ab") as lock:
            with suppress(OSError):  # a file system that has no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            if _is_still_at(path, lock.fileno()):  # a run deletes the file when it is done
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


def _is_still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except OSError:
        return False
