"""Runs the jobs of all tasks, computing each distinct request once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from vl_tasks._base.errors import HarnessError, UsageError, first_few
from vl_tasks._base.files import hash_value
from vl_tasks._base.progress import RunClock, in_parallel, log, progress
from vl_tasks._engine.acceptance import check_request
from vl_tasks._engine.adapters import adapted
from vl_tasks._engine.batching import plan_blocks, share_of
from vl_tasks._engine.executor import Executor
from vl_tasks._engine.failures import Failure, Outcome
from vl_tasks._engine.keys import described, file_of, key_of, media_in, own_media
from vl_tasks._engine.outlook import Outlook
from vl_tasks._engine.processes import Processes
from vl_tasks._engine.store import OutputStore
from vl_tasks._interfaces.model import Model
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Job, Request

T = TypeVar("T")
_MOST_HASHINGS = 5


@dataclass
class Usage:
    """How a job's requests were answered."""

    computed: int = 0
    reused: int = 0
    """Answered by the cache, or by an equal request of this run."""


class _Running(Generic[T]):
    """A job, and the round of requests that it waits for."""

    def __init__(self, name: str, job: Job[T], model: Model) -> None:
        self.name, self._job, self._model = name, adapted(job, model), model
        self._round: Sequence[Request] = ()
        self.keys: list[str] | None = []
        self.requests: dict[str, Request] = {}
        self.came_along = False
        """Whether this round has been computed with an earlier job's."""
        self.result: T
        self.advance(None)

    def advance(self, answers: list[Outcome] | None) -> None:
        self._round, self.keys, self.requests = (), None, {}  # or they would stay while a chunk is scored
        try:
            self._round = next(self._job) if answers is None else self._job.send(answers)
        except StopIteration as finished:
            self.result = finished.value
            return
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}.") from error
        self.take_keys()
        _check_round(self.name, self.requests.values(), self._model)

    def take_keys(self) -> None:
        images = list({media: None for request in self._round for media in media_in(request)})
        in_parallel(lambda image: image.key, images, f"{self.name}: hashing images")
        self.keys = [key_of(request) for request in self._round]
        self.requests = dict(zip(self.keys, self._round, strict=True))
        self.came_along = False

    def files(self) -> set[Media]:
        return {file_of(media) for request in self._round for media in media_in(request)}


def _check_round(name: str, requests: Iterable[Request], model: Model) -> None:
    try:
        for request in requests:
            check_request(request, model)
    except UsageError as error:
        raise UsageError(f"The model cannot run {name}: {error}") from error


def _by_task(requests: Mapping[str, Request], jobs: Sequence[_Running[T]]) -> list[dict[str, Request]]:
    """In the order of the jobs, so that the first are answered first. An image stays with the first that has it."""
    left = dict(requests)
    parts: list[dict[str, Request]] = [{} for _ in jobs]
    first_with: dict[str, int] = {}
    for number, job in enumerate(jobs):
        for key in job.requests:
            if request := left.pop(key, None):
                firsts = [first_with.setdefault(media.key, number) for media in own_media(request)]
                parts[min(firsts, default=number)][key] = request
    return [part for part in parts if part]


class Engine:
    """Answers the requests of jobs from the store, and has the model compute those that are not there."""

    def __init__(
        self,
        model: Model,
        store: OutputStore,
        processes: Processes,
        batch_size: int | None,
        *,
        sees_whole_run: bool = True,
    ) -> None:
        """A grader's or a judge's engine gets one task at a time, and so cannot tell the time left in the run."""
        self._sees_whole_run = sees_whole_run
        self._model, self._store, self._processes = model, store, processes
        self._executor = Executor(model, store, processes, batch_size)
        self._planned_size = self._executor.batch_size
        self._unclaimed: set[str] = set()
        self._failures: dict[str, Failure] = {}
        self._stopping_error: Exception | None = None
        """What stopped a server amid later tasks' requests. The tasks that have all their answers finish first."""
        self._previews: Iterator[tuple[str, Job[object]]] = iter(())
        self._outlook, self._clock = Outlook(), RunClock()

    @property
    def loaded_date(self) -> float | None:
        return self._executor.loaded_date

    def run(
        self,
        jobs: Mapping[str, Job[T]],
        *,
        send_failures: bool = False,
        previews: Iterable[tuple[str, Job[object]]] = (),
    ) -> Iterator[tuple[str, T, Usage]]:
        """Yields each job's result as soon as it has one. All first rounds are checked before any runs.

        With `send_failures`, a job gets a `Failure` for a request that the model fails on. Otherwise its error is
        raised, once the round's other answers are stored.

        `previews` are the jobs of later chunks. Their first rounds are only checked, just before the model loads.
        """
        self._previews = iter(previews)
        waiting = [_Running(name, job, self._model) for name, job in jobs.items()]
        self._outlook.add(key for job in waiting[1:] for key in job.requests)
        while waiting:
            current, usage = waiting.pop(0), Usage()
            while current.keys is not None:
                self._provide_for_present_files(current, waiting)
                failed = [key for key in current.keys if key in self._failures]
                if not failed:
                    computed = self._unclaimed.intersection(current.requests)
                    self._unclaimed -= computed
                    usage.computed += len(computed)
                    usage.reused += len(current.keys) - len(computed)
                elif not send_failures:
                    asked = described(current.requests[failed[0]])
                    raise self._failures[failed[0]].with_note(f"{current.name}: the model fails on {asked}.")
                current.advance(self._take_answers(current.keys))
                self._outlook.begin(current.name, len(current.requests))
            self._outlook.end(current.name)
            yield current.name, current.result, usage
        if self._stopping_error:
            raise self._stopping_error

    def _take_answers(self, keys: Sequence[str]) -> list[Outcome]:
        answers = [self._failures.get(key) or self._store.outputs[key] for key in keys]
        self._store.release()
        return answers

    def _provide_for_present_files(self, current: _Running[T], later: Sequence[_Running[T]]) -> None:
        """A file that changed after it was hashed is hashed again: an answer is stored under what the model saw."""
        for _ in range(_MOST_HASHINGS):
            changed = self._provide(current, later)
            if not changed:
                self._executor.vector_sizes.check(current.requests, self._store.outputs)
                return
            files = [file for job in (current, *later) for file in job.files() if file.known_key in changed]
            paths = first_few(sorted({str(file.path) for file in files}))
            log.warning("%s changed during the run, and will be read again.", paths)
            for file in files:
                file.forget()
            for job in (current, *later):
                job.take_keys()
        raise HarnessError(f"{paths} keeps changing. Run the command again once nothing writes to it.")

    def _provide(self, current: _Running[T], later: Sequence[_Running[T]]) -> set[str]:
        """Returns the keys of the files that turned out to have changed."""
        self._outlook.settle(current.requests)
        requests = self._missing_everywhere(current.requests)
        if not requests:
            return set()
        if self._stopping_error:
            raise self._stopping_error
        requests |= self._missing_everywhere(self._coming_along(requests, later))
        self._executor.vector_sizes.check(current.requests, self._store.outputs)
        parts = _by_task(requests, (current, *later)) if self._model.parallel_requests else [requests]
        planned = [block for part in parts for block in plan_blocks(part, self._planned_size)]
        blocks = share_of(planned, self._processes.rank, self._processes.size)
        self._check_previews()
        self._executor.load()  # even with an empty share, since fine-tuning needs every process
        label = current.name if len(parts) == 1 else f"{current.name} and {len(parts) - 1} more"
        self._outlook.settle(requests)
        self._clock.later = self._outlook.remaining // self._processes.size
        clock = self._clock if self._sees_whole_run else RunClock(sees_whole_run=False)
        try:
            with progress(label, sum(map(len, blocks)), clock=clock) as advance:
                unanswered = self._executor.run(blocks, current.requests | requests, advance)
        except Exception as error:
            if len(parts) == 1 or self._processes.size > 1 or self._missing_everywhere(current.requests):
                raise
            self._stopping_error = error
            self._unclaimed.update(key for key in requests if key in self._store.outputs)
            return set()
        changed: set[str] = set()
        for failures, files in self._processes.gather(
            (self._to_send(unanswered.failures), unanswered.changed_files)
        ):
            self._failures |= failures
            changed |= files
        if self._missing_everywhere(requests) and not changed:
            raise HarnessError(f"Some requests of {current.name} were answered by no process.")
        self._unclaimed.update(key for key in requests if key in self._store.outputs)
        return changed

    def _coming_along(
        self, requests: Mapping[str, Request], later: Sequence[_Running[T]]
    ) -> dict[str, Request]:
        """The requests of later tasks that are computed with these.

        A server gets all of them, so that its queue stays full. Another model gets those on the same images, to
        share the decoding and the vision pass.
        """
        if self._model.parallel_requests:
            unasked = [job for job in later if not job.came_along]
            for job in unasked:
                job.came_along = True
            return {key: request for job in unasked for key, request in job.requests.items()}
        images = {
            media.key for request in (requests.values() if later else ()) for media in own_media(request)
        }
        return {
            key: request
            for job in (later if images else ())
            for key, request in job.requests.items()
            if any(media.key in images for media in own_media(request))
        }

    def _check_previews(self) -> None:
        for name, job in self._previews:
            try:
                requests = next(adapted(job, self._model), ())
                _check_round(name, requests, self._model)
                self._outlook.expect(name, len(requests))
                del requests  # or two chunks would be in memory
            except ValueError as error:
                raise UsageError(f"{name}: {error}.") from error

    def _to_send(self, failures: dict[str, Failure]) -> dict[str, Failure]:
        return (
            failures
            if self._processes.size == 1
            else {key: each.portable() for key, each in failures.items()}
        )

    def _missing_everywhere(self, requests: Mapping[str, Request]) -> dict[str, Request]:
        """Processes need not share a cache folder, so they first hand each other the outputs they have."""
        self._store.recall(requests)
        outputs, processes = self._store.outputs, self._processes
        if processes.size > 1:
            if len(set(processes.gather(hash_value(list(requests))))) > 1:
                raise HarnessError(
                    "The processes of this run see different data. Check each machine's files."
                )
            lacking = [
                set(keys) for keys in processes.gather([key for key in requests if key not in outputs])
            ]
            wanted = set.union(*lacking)
            mine_to_send = wanted - lacking[processes.rank]
            for lacked_by_earlier_process in lacking[
                : processes.rank
            ]:  # the first that has an output sends it
                mine_to_send &= lacked_by_earlier_process
            for received in processes.gather({key: outputs[key] for key in mine_to_send}):
                self._store.borrow(received)
        return {
            key: request
            for key, request in requests.items()
            if key not in outputs and key not in self._failures
        }
