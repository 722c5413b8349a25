"""One run of a model over tasks. Everything that can be checked is checked before weights load."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from vl_tasks._data.loading import TaskData
from vl_tasks._data.sample import Sample
from vl_tasks._data.sources import Storage
from vl_tasks._engine.adapters import Job
from vl_tasks._engine.blinding import blinded
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.world import World
from vl_tasks._errors import HarnessError, UsageError
from vl_tasks._files import hash_value
from vl_tasks._kinds.base import Answer, Asking
from vl_tasks._progress import log
from vl_tasks._report.results import Results
from vl_tasks._run.asking import asking_for, protocol_for, refusal
from vl_tasks._run.failed_rows import TaskInference
from vl_tasks._run.judging import Judges
from vl_tasks._run.models import ChosenModel, open_store
from vl_tasks._run.preparing import Preparation
from vl_tasks._run.scoring import score_task, usable_metrics
from vl_tasks._run.settings import PathLike
from vl_tasks._run.training import lessons_of
from vl_tasks._spec.catalog import Selection
from vl_tasks._spec.task import Task
from vl_tasks._transfer.tuned import TunedModel, tuning_identity

_TRAINING_PART_SIZE = 32


@dataclass(kw_only=True)
class Evaluation:
    chosen: ChosenModel
    preparation: Preparation
    storage: Storage
    world: World
    batch_size: int | None
    seed: int
    no_cache: bool
    count_failures: bool = False
    output_path: PathLike | None = None
    _errors: list[HarnessError] = field(default_factory=list)
    """Of the tasks that a failing row has stopped. The others are run and saved first."""

    def run(self, selection: Selection, tasks: Sequence[Task], results: Results) -> None:
        model = self.chosen.model
        tasks = [task for task in tasks if self._can_do(task, selection, results)]
        loaded = self.preparation.load_whole_tasks(tasks, results.left_out, self.world)
        runnable = [task for task in tasks if task.name in loaded]
        untuned = [task for task in runnable if protocol_for(task, model) != "trainable"]
        if untuned:
            self._run_tasks(untuned, self.chosen, loaded, results)
        for task in (task for task in runnable if task not in untuned):
            self._run_tuned(task, loaded, results)
        if self.world.rank == 0 and not (self._errors or self.preparation.unfetched):
            results.finish()
        elif results.samples and self.output_path:
            log.info("The tasks that are finished are in %s", self.output_path)
        self.world.finish()  # so that no process fails before the first has saved
        self._raise_for_unfinished_tasks()

    def _raise_for_unfinished_tasks(self) -> None:
        try:
            self.preparation.raise_if_unfetched()
        except HarnessError as error:
            self._errors.append(error)
        if len(self._errors) == 1:
            raise self._errors[0]
        if self._errors:
            is_usage = all(isinstance(error, UsageError) for error in self._errors)
            message = "\n".join(map(str, self._errors))
            raise (UsageError if is_usage else HarnessError)(message) from self._errors[0]

    def _run_tasks(
        self,
        tasks: Sequence[Task],
        chosen: ChosenModel,
        loaded: dict[str, TaskData],
        results: Results,
        **facts: Any,
    ) -> None:
        model = chosen.model
        askings = {
            task.name: asking_for(
                task, model, self.seed, _training_rows(loaded[task.name]), self.world.device
            )
            for task in tasks
        }
        jobs = {task.name: self._job(task, loaded[task.name], askings[task.name]) for task in tasks}
        engine = Engine(model, open_store(self.storage, chosen, self.no_cache), self.world, self.batch_size)
        for task, (name, answers, usage) in zip(tasks, engine.run(jobs, send_failures=True), strict=True):
            results.document["model_loaded_date"] = (
                results.document["model_loaded_date"] or engine.loaded_date
            )
            data = loaded.pop(name)
            if isinstance(answers, HarnessError):
                self._errors.append(answers)
                continue
            if self.preparation.scores(task):
                askings[name].facts.update(self._judges.judge(task, data, answers, model.dialect))
            if self.world.rank == 0:
                result = score_task(
                    task,
                    data,
                    answers,
                    self.seed,
                    dialect=model.dialect,
                    predict_only=not self.preparation.scores(task),
                )
                results.add(
                    result, computed=usage.computed, reused=usage.reused, facts=askings[name].facts | facts
                )
                log.info("%s: done (%d requests computed, %d reused)", name, usage.computed, usage.reused)

    def _job(self, task: Task, data: TaskData, asking: Asking) -> Job[list[Answer] | HarnessError]:
        job = TaskInference(task, data.samples, asking, self.count_failures).job()
        return blinded(job) if task.blind_twin_of and self.chosen.model.uses_images else job

    def _run_tuned(self, task: Task, loaded: dict[str, TaskData], results: Results) -> None:
        lessons, recipe = lessons_of(task, loaded[task.name]), task.kind.options.recipe
        identity = tuning_identity(self.chosen.fingerprint, recipe, lessons, self.seed)
        fingerprint = self.chosen.fingerprint and hash_value(identity)
        is_kept = fingerprint and not self.no_cache
        model = TunedModel(
            self.chosen.model,
            recipe,
            lessons,
            seed=self.seed,
            world=self.world,
            part_size=self.batch_size or _TRAINING_PART_SIZE,
            checkpoint=self.storage.cache_dir / "tuned" / "v1" / f"{fingerprint}.safetensors"
            if is_kept
            else None,
        )
        facts = {"tuned_fingerprint": fingerprint, "training_rows": len(lessons)}
        tuned = replace(self.chosen, model=model, identity=identity, fingerprint=fingerprint)
        self._run_tasks([task], tuned, loaded, results, **facts)

    def _can_do(self, task: Task, selection: Selection, results: Results) -> bool:
        model = self.chosen.model
        if (reason := refusal(task, model, self.chosen.name)) is None:
            if self.preparation.scores(task):
                usable_metrics(task, model.gives_match_probability)
                self._judges.of(task)
            return True
        if task.name in selection.required:
            raise task.document.error(("kind",), f"cannot run {task.name}: {reason} Leave it out of --tasks.")
        log.info("%s is left out: %s", task.name, reason)
        results.leave_out(task.name, reason)
        return False

    @cached_property
    def _judges(self) -> Judges:
        return Judges(
            storage=self.storage,
            world=self.world,
            seed=self.seed,
            batch_size=self.batch_size,
            no_cache=self.no_cache,
        )


def _training_rows(data: TaskData) -> Sequence[Sample]:
    return data.training.samples if data.training else ()
