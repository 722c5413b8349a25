"""The output folder. It holds the runs of one model, and another model's is never overwritten."""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from vl_tasks._base.errors import UsageError
from vl_tasks._base.fast_json import encoded_quickly
from vl_tasks._base.files import (
    atomic_writer,
    file_state,
    hash_file,
    json_bytes,
    write_ascii_json,
    write_atomically,
)
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results import layout
from vl_tasks._results.record import RunRecord

_LONG_LIST = 50


def new_folder_name(model: str) -> Path:
    """A folder under `results/` that does not exist yet, named after the model and the time."""
    last_part = re.split(r"[:/\\]", model.rstrip("/\\"))[-1]
    name = re.sub(r"[^\w.+-]+", "_", last_part)[:80]
    stem = f"{name}_{datetime.now():%Y%m%d_%H%M%S}_{os.getpid()}"
    candidates = (Path("results") / (f"{stem}_{n}" if n else stem) for n in itertools.count())
    return next(path for path in candidates if not path.exists())


class OutputFolder:
    """Where a run saves its tasks. A task's results are only ever beside the samples that they came from."""

    def __init__(self, path: Path) -> None:
        self.path, self._results = path, path / "results.json"
        self._own_samples: dict[Path, tuple[str, str]] = {}
        """The state and the hash of each samples file that this run has written."""
        self._last_written: tuple[bytes, RunRecord] | None = None
        """Saves decoding `results.json` after each task, unless another run has changed it."""

    def check(self, record: RunRecord) -> RunRecord | None:
        """Refuses a folder that this run may not write to. Returns the record that is there already."""
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise UsageError(f"--output_path: {nearest} is not a folder that can be written to.")
        if not self._results.exists():
            return None
        earlier = self.read_record()
        is_this_run = earlier.date == record.date
        fingerprint = record.model.fingerprint
        is_this_model = fingerprint is not None and fingerprint == earlier.model.fingerprint
        if not (is_this_run or is_this_model):
            is_namesake = earlier.model.name == record.model.name
            doubt = ", whose weights, options or libraries may differ" if is_namesake else ""
            raise self._refusal(f"a run of {earlier.model.name}{doubt}")
        for path, (state, digest) in self._own_samples.items():
            if path.exists() and file_state(path) != state and hash_file(path) != digest:
                raise self._refusal(f"another run, which has just replaced this one's {path.stem}")
        return earlier

    def _refusal(self, what: str) -> UsageError:
        return UsageError(f"--output_path: {self.path} holds {what}. Choose another folder.")

    def save_samples(
        self, record: RunRecord, task: str, lines: Iterable[SampleLine], submission: object
    ) -> None:
        """Writes a task's samples, and its submission if it has one.

        The task's earlier results are removed first, so that a kill cannot leave them beside the new samples.
        """
        path, submission_path = self._samples_of(task), self.path / "submissions" / f"{task}.json"
        with _locked(self.path):
            earlier = self.check(record)
            if earlier is None:
                self._write(record.without({task}))  # from now on the folder is this model's
            elif task in earlier.scored:
                self._write(replace(earlier.without({task}), is_complete=False))
            with atomic_writer(path) as stream:
                stream.writelines(_encoded(line) + b"\n" for line in lines)
            self._own_samples[path] = file_state(path), hash_file(path)
            if submission is None:
                submission_path.unlink(missing_ok=True)
            else:
                # In ASCII, which the benchmarks' own tools read in any locale.
                write_ascii_json(submission_path, submission)

    def save_results(self, record: RunRecord) -> RunRecord:
        """Writes `results.json`, and returns what it holds: this run, and what is left of earlier ones."""
        with _locked(self.path):
            earlier = self.check(record)
            merged = record.added_to(earlier) if earlier else record.without(())
            self._write(merged)
        return merged

    def _write(self, record: RunRecord) -> None:
        """The record is kept, so it has to be a copy that the run does not add to."""
        content = layout.encode(record)
        write_atomically(self._results, content)
        self._last_written = content, record

    def _samples_of(self, task: str) -> Path:
        return self.path / "samples" / f"{task}.jsonl"

    def read_record(self) -> RunRecord:
        """What `results.json` holds now."""
        content = self._results.read_bytes()
        if self._last_written and self._last_written[0] == content:
            return self._last_written[1]
        try:
            return layout.decode(content)
        except layout.LaterResults:
            raise self._refusal("a run of a later release of vl-harness") from None
        except layout.DamagedResults as error:
            raise self._refusal(
                f"a results.json that vl-harness did not write, or that is damaged ({error})"
            ) from None

    def read_samples(self) -> dict[str, list[SampleLine]]:
        """All lines of every task."""
        samples = {}
        for task in self.read_record().tasks:
            with self._samples_of(task.name).open("rb") as stream:
                samples[task.name] = [json.loads(line) for line in stream]
        return samples


def _encoded(line: SampleLine) -> bytes:
    prediction = line["prediction"]
    if not (isinstance(prediction, list) and len(prediction) >= _LONG_LIST):
        return json_bytes(line)
    # The output is often the very same list, which is then encoded once.
    encoded, fields = encoded_quickly(prediction, json_bytes), []
    for is_prediction, items in itertools.groupby(line.items(), lambda item: item[1] is prediction):
        if is_prediction:
            fields += [json_bytes(key) + b": " + encoded for key, _ in items]
        else:
            fields.append(encoded_quickly(dict(items), json_bytes)[1:-1])
    return b"{%b}" % b", ".join(fields)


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
