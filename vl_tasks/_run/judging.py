"""Runs the judge model that a metric needs, through the engine and its cache."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from vl_tasks._base.errors import UsageError
from vl_tasks._data.loading import TaskData
from vl_tasks._data.sources import DataFolders
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.processes import Processes
from vl_tasks._interfaces.rows import Answer
from vl_tasks._run.failed_answers import has_failed
from vl_tasks._run.lines import prediction_of
from vl_tasks._run.models import ChosenModel, choose_model, open_store
from vl_tasks._run.parsing import mark_cut_off
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json


@dataclass(kw_only=True)
class Judges:
    """Chooses and runs the judge of each task that has one."""

    data_folders: DataFolders
    processes: Processes
    seed: int
    batch_size: int | None = None
    no_cache: bool = False
    _engines: dict[tuple[str, str | None], Engine] = field(default_factory=dict)
    """The latest judge's, so that it loads once for all looks at a growing sample."""

    def of(self, task: Task) -> ChosenModel | None:
        """Loads no weights."""
        judged = [each.name for each in task.metrics if each.metric.needs_judge]
        if not judged:
            return None
        if (name := task.kind.judge_model()) is None:
            raise task.document.error(("metrics",), f"'{judged[0]}' needs a model, as in `judge: hf:clip`.")
        offered = {
            "seed": self.seed,
            "device": self.processes.device,
            "cache_dir": self.data_folders.cache_dir,
        }
        registry = task.registry.seen_from(task.document.origin("judge").folder)
        try:
            chosen = choose_model(name, {}, registry, offered)
            if not serving_protocol(chosen.model, "embed"):
                raise UsageError(f"{chosen.name} cannot embed.")
        except UsageError as error:
            raise task.document.error(("judge",), str(error).removeprefix("--model: ")) from error
        return chosen

    def judge(
        self, task: Task, data: TaskData, answers: Sequence[Answer], dialect: str | None
    ) -> dict[str, Json]:
        """Puts the judge's figures into each answer's details. Returns what the results record of it."""
        if (chosen := self.of(task)) is None:
            return {}
        data.fetch_media(data.samples, skip_missing=False)
        mark_cut_off(answers)
        pairs = zip(data.samples, answers, strict=True)
        predictions = [prediction_of(task, sample, answer, dialect).value for sample, answer in pairs]
        job = task.kind.judge_predictions(data.samples, predictions, [each.name for each in task.metrics])
        key = chosen.name, chosen.fingerprint
        if key not in self._engines:
            store = open_store(self.data_folders, chosen, self.no_cache)
            engine = Engine(chosen.model, store, self.processes, self.batch_size, sees_whole_run=False)
            self._engines = {key: engine}
        [(_, rows, usage)] = self._engines[key].run({f"{task.name}: judge": job})
        for answer, row in zip(answers, rows, strict=True):
            # An empty caption is still similar to something, but a failed row earns nothing.
            answer.details["judge"] = dict.fromkeys(row, 0.0) if has_failed(answer) else row
        return {"judge": {"name": chosen.name, "fingerprint": chosen.fingerprint, "computed": usage.computed}}
