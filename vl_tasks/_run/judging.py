"""Runs the judge model that a caption metric needs, through the engine and its cache."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vl_tasks._data.loading import TaskData
from vl_tasks._data.sources import Storage
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.world import World
from vl_tasks._errors import UsageError
from vl_tasks._kinds.base import Answer
from vl_tasks._kinds.failed import has_failed
from vl_tasks._run.models import ChosenModel, choose_model, open_store
from vl_tasks._run.parsing import mark_cut_off
from vl_tasks._run.scoring import prediction_of
from vl_tasks._spec.task import Task


@dataclass(kw_only=True)
class Judges:
    storage: Storage
    world: World
    seed: int
    batch_size: int | None = None
    no_cache: bool = False

    def of(self, task: Task) -> ChosenModel | None:
        """Loads no weights."""
        judged = [each.name for each in task.metrics if each.metric.needs_judge]
        if not judged:
            return None
        if task.kind.options.judge is None:
            raise task.document.error(("metrics",), f"'{judged[0]}' needs a model, as in `judge: hf:clip`.")
        offered = {"seed": self.seed, "device": self.world.device, "cache_dir": self.storage.cache_dir}
        registry = task.registry.seen_from(task.document.origin("judge"))
        try:
            chosen = choose_model(task.kind.options.judge, {}, registry, offered)
            if not serving_protocol(chosen.model, "embed"):
                raise UsageError(f"{chosen.name} cannot embed.")
        except UsageError as error:
            raise task.document.error(("judge",), str(error).removeprefix("--model: ")) from error
        return chosen

    def judge(
        self, task: Task, data: TaskData, answers: Sequence[Answer], dialect: str | None
    ) -> dict[str, Any]:
        """Puts the judge's cosines into each answer's details. Returns what the results record of it."""
        if (chosen := self.of(task)) is None:
            return {}
        data.fetch_media(data.samples, skip_missing=False)
        mark_cut_off(answers)
        captions = [
            prediction_of(task, *pair, dialect).value or ""
            for pair in zip(data.samples, answers, strict=True)
        ]
        with_references = any(each.name == "refclipscore" for each in task.metrics)
        job = task.kind.options.cosines(data.samples, captions, with_references)
        store = open_store(self.storage, chosen, self.no_cache)
        [(_, rows, usage)] = Engine(chosen.model, store, self.world, self.batch_size).run(
            {f"{task.name}: judge": job}
        )
        for answer, row in zip(answers, rows, strict=True):
            # An empty caption is still similar to something, but a failed row earns nothing.
            answer.details["judge"] = dict.fromkeys(row, 0.0) if has_failed(answer) else row
        return {"judge": {"name": chosen.name, "fingerprint": chosen.fingerprint, "computed": usage.computed}}
