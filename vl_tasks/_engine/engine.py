"""Runs the jobs of all tasks, computing each distinct request once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from vl_tasks._engine.adapters import Job, adapted
from vl_tasks._engine.batching import plan_blocks, share_of
from vl_tasks._engine.executor import Executor
from vl_tasks._engine.requests import Request, key_of
from vl_tasks._engine.store import Store
from vl_tasks._engine.world import World
from vl_tasks._errors import HarnessError, UsageError
from vl_tasks._files import hash_value
from vl_tasks._model import Model
from vl_tasks._progress import in_parallel, progress


@dataclass
class Usage:
    computed: int = 0
    reused: int = 0
    """Answered by the cache, or by an equal request of this run."""


class _Running:
    """A job, and the round of requests that it waits for."""

    def __init__(self, name: str, job: Job[Any], model: Model) -> None:
        self.name, self._job, self._model = name, adapted(job, model), model
        self.keys: list[str] | None = []
        self.requests: dict[str, Request] = {}
        self.result: Any = None
        self.advance(None)

    def advance(self, answers: Any) -> None:
        try:
            requests = self._job.send(answers)
        except StopIteration as finished:
            self.keys, self.requests, self.result = None, {}, finished.value
            return
        except ValueError as error:
            raise UsageError(f"{self.name}: {error}.") from error
        images = list({request.media: None for request in requests if request.media})
        in_parallel(lambda image: image.key, images, f"{self.name}: hashing images")
        self.keys = [key_of(request) for request in requests]
        self.requests = dict(zip(self.keys, requests, strict=True))
        for request in self.requests.values():
            try:
                self._model.check(request.protocol, request.prompt, request.settings)
            except UsageError as error:
                raise UsageError(f"The model cannot run {self.name}: {error}") from error


class Engine:
    def __init__(self, model: Model, store: Store, world: World, batch_size: int | None) -> None:
        self._model, self._store, self._world = model, store, world
        self._executor = Executor(model, store, world, batch_size)
        self._planned_size = self._executor.batch_size
        self._unclaimed: set[str] = set()

    @property
    def loaded_date(self) -> float | None:
        return self._executor.loaded_date

    def run(self, jobs: Mapping[str, Job[Any]]) -> Iterator[tuple[str, Any, Usage]]:
        """Yields each job's result as soon as it has one. All first rounds are checked before any runs."""
        waiting = [_Running(name, job, self._model) for name, job in jobs.items()]
        while waiting:
            current, usage = waiting.pop(0), Usage()
            while current.keys is not None:
                self._provide(current, waiting)
                computed = self._unclaimed.intersection(current.requests)
                self._unclaimed -= computed
                usage.computed += len(computed)
                usage.reused += len(current.keys) - len(computed)
                current.advance([self._store.outputs[key] for key in current.keys])
            yield current.name, current.result, usage

    def _provide(self, current: _Running, later: Sequence[_Running]) -> None:
        # Later tasks' requests on the same images come along, to share the decoding and the vision pass.
        requests = self._missing_everywhere(current.requests)
        images = {request.media.key for request in requests.values() if request.media}
        requests |= self._missing_everywhere(
            {
                key: request
                for job in (later if images else ())
                for key, request in job.requests.items()
                if request.media and request.media.key in images
            }
        )
        if not requests:
            return
        blocks = share_of(plan_blocks(requests, self._planned_size), self._world.rank, self._world.size)
        self._executor.load()  # even with an empty share, since fine-tuning needs every process
        with progress(current.name, sum(map(len, blocks))) as advance:
            self._executor.run(blocks, requests, advance)
        if self._missing_everywhere(requests):
            raise HarnessError(f"Some requests of {current.name} were answered by no process.")
        self._unclaimed.update(requests)

    def _missing_everywhere(self, requests: Mapping[str, Request]) -> dict[str, Request]:
        """Processes need not share a cache folder, so they first hand each other the outputs they have."""
        outputs, world = self._store.outputs, self._world
        if world.size > 1:
            if len(set(world.gather(hash_value(list(requests))))) > 1:
                raise HarnessError(
                    "The processes of this run see different data. Check each machine's files."
                )
            lacking = [set(keys) for keys in world.gather([key for key in requests if key not in outputs])]
            mine_to_send = set.union(*lacking).intersection(*lacking[: world.rank]) - lacking[world.rank]
            for received in world.gather({key: outputs[key] for key in mine_to_send}):
                outputs.update(received)
        return {key: request for key, request in requests.items() if key not in outputs}
