"""Runs the grader, a language model that reads or judges answers, through the engine and its cache."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._engine.acceptance import check_request
from vl_tasks._engine.engine import Engine, Usage
from vl_tasks._engine.failures import Failure
from vl_tasks._engine.processes import Processes
from vl_tasks._registry import Registry
from vl_tasks._run.models import ChosenModel, choose_model, open_store
from vl_tasks._spec.task import Task
from vl_tasks._types.answers import Generation
from vl_tasks._types.json import Json
from vl_tasks._types.messages import Message
from vl_tasks._types.requests import Job, Request

_SETTINGS = {"max_new_tokens": 512, "do_sample": False}


class Grader:
    """A checked grader. Its weights load once, when the cache first lacks a reply."""

    def __init__(self, chosen: ChosenModel, engine: Engine) -> None:
        self.chosen, self._engine = chosen, engine

    @property
    def record(self) -> dict[str, Json]:
        """What the results say of it, without secrets."""
        return {"name": self.chosen.name, "fingerprint": self.chosen.fingerprint, **self.chosen.identity}

    def ask(self, task: str, prompts: Sequence[str]) -> tuple[list[Generation | Failure], Usage]:
        """Its reply to each prompt. All processes of a run call this together."""

        def job() -> Job[list[Generation | Failure]]:
            return (yield list(map(_request, prompts)))

        try:
            [(_, replies, usage)] = self._engine.run({f"{task}: grader": job()}, send_failures=True)
        except Exception as error:
            error.add_note(f"This came from the grader {self.chosen.name}, on {task}.")
            raise
        return replies, usage


def _request(prompt: str) -> Request:
    return Request("generate", messages=[Message("user", (prompt,))], settings=_SETTINGS)


@dataclass(kw_only=True)
class Graders:
    """Chooses the grader of each task: that of `--grader`, or else the one in its file."""

    choice: object
    arguments: Mapping[str, object]
    data_folders: DataFolders
    processes: Processes
    seed: int
    trust_remote_code: bool
    batch_size: int | None = None
    no_cache: bool = False
    _made: dict[tuple[str | None, bool], Grader] = field(default_factory=dict)

    def check(self, tasks: Sequence[Task]) -> None:
        """Checks the graders of these tasks, and that the flags have a use. Loads no weights."""
        graders = {task.name: grader for task in tasks if (grader := self.of(task))}
        for name, grader in graders.items():
            log.info("%s: the grader is %s.", name, grader.chosen.name)
        if graders:
            return
        if self.choice is not None:
            log.warning("--grader is not used: no task of this run has its answers graded.")
        elif self.arguments:
            raise UsageError("--grader_args needs a grader. Name one with --grader PLUGIN:NAME.")

    def of(self, task: Task) -> Grader | None:
        if not task.kind.protocol_has_grader:
            return None
        if self.choice is not None:
            return self._grader(self.choice, task.registry, self.trust_remote_code)
        if task.spec.grader is None:
            return None
        # The file gives a name alone. Options, such as a server's address or a key's variable, are the user's.
        registry = task.registry.seen_from(task.document.origin("grader").folder)
        try:
            return self._grader(task.spec.grader, registry, trust_remote_code=False)
        except UsageError as error:
            raise task.document.error(("grader",), str(error).removeprefix("--grader: ")) from error

    def _grader(self, choice: object, registry: Registry, trust_remote_code: bool) -> Grader:
        key = (choice if isinstance(choice, str) else None, trust_remote_code)
        if key not in self._made:
            chosen = self._choose(choice, registry, trust_remote_code)
            store = open_store(self.data_folders, chosen, self.no_cache)
            engine = Engine(chosen.model, store, self.processes, self.batch_size, sees_whole_run=False)
            self._made[key] = Grader(chosen, engine)
        return self._made[key]

    def _choose(self, choice: object, registry: Registry, trust_remote_code: bool) -> ChosenModel:
        offered = {
            "seed": self.seed,
            "device": self.processes.device,
            "cache_dir": self.data_folders.cache_dir,
            "trust_remote_code": trust_remote_code,
        }
        try:
            chosen = choose_model(choice, self.arguments, registry, offered)
        except UsageError as error:
            message = str(error).replace("--model", "--grader")
            raise UsageError(message if message.startswith("--") else f"--grader: {message}") from error
        if "generate" not in chosen.model.protocols:
            raise UsageError(f"--grader: {chosen.name} cannot be a grader: it generates no text.")
        try:
            check_request(_request("Is this answer right?"), chosen.model)
        except UsageError as error:
            raise UsageError(f"--grader: {chosen.name} cannot be a grader: {error}") from error
        return chosen
