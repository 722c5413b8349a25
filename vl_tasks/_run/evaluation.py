"""One run of a model over tasks. Everything that can be checked is checked before weights load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from vl_tasks._base.errors import HarnessError, UsageError, count_of
from vl_tasks._base.files import hash_value
from vl_tasks._base.progress import log
from vl_tasks._data.loading import TaskData
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._engine.engine import Engine, Usage
from vl_tasks._engine.processes import Processes
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer
from vl_tasks._interfaces.setup import Training
from vl_tasks._results.results import Results, TaskResult
from vl_tasks._run.config import RunConfig
from vl_tasks._run.conversations import Conversations
from vl_tasks._run.grading import Graders
from vl_tasks._run.judging import Judges
from vl_tasks._run.kept_data import KeptData
from vl_tasks._run.looks import Looks, held_warnings
from vl_tasks._run.matching import protocol_for, refusal, setup_for
from vl_tasks._run.measuring import usable_metrics
from vl_tasks._run.models import ChosenModel, open_store
from vl_tasks._run.preparing import Preparation
from vl_tasks._run.prompt_labels import PromptLabel
from vl_tasks._run.scoring import Scorer
from vl_tasks._run.task_run import TaskRun
from vl_tasks._run.training import tuning_fingerprint_of
from vl_tasks._run.transcript import Transcript
from vl_tasks._run.verdicts import Verdicts
from vl_tasks._spec.catalog import Selection
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json
from vl_tasks._types.sample import Sample

if TYPE_CHECKING:
    from vl_tasks._run.embeddings import EmbeddingFile

_TRAINING_PART_SIZE = 32


def preparation_for(
    config: RunConfig, model: Model, processes: Processes, kept: KeptData | None
) -> Preparation:
    """What loads the data as the flags say."""
    looks = None
    if config.sample or config.precision:
        looks = Looks(size=config.sample, precision=config.precision, seed=config.seed, processes=processes)
    return Preparation(
        model=model,
        data_folders=config.data_folders(),
        limit=config.limit,
        seed=config.seed,
        skip_missing=config.skip_missing,
        skip_unreadable=config.skip_unreadable,
        predict_only=config.predict_only,
        in_chunks=True,
        looks=looks,
        kept=kept,
    )


class Evaluation:
    """Runs the chosen model on tasks, and adds each task to the results as soon as it is scored."""

    def __init__(
        self,
        config: RunConfig,
        chosen: ChosenModel,
        processes: Processes,
        results: Results,
        kept: KeptData | None,
    ) -> None:
        self._config, self._chosen, self._processes, self._results = config, chosen, processes, results
        self._preparation = preparation_for(config, chosen.model, processes, kept)
        self._data_folders, self._looks = self._preparation.data_folders, self._preparation.looks
        self._judges = Judges(
            data_folders=self._data_folders,
            processes=processes,
            seed=config.seed,
            batch_size=config.batch_size,
            no_cache=config.no_cache,
        )
        self._graders = Graders(
            choice=config.grader,
            arguments=config.grader_args,
            data_folders=self._data_folders,
            processes=processes,
            seed=config.seed,
            trust_remote_code=config.trust_remote_code,
            batch_size=config.batch_size,
            no_cache=config.no_cache,
        )
        self._errors: list[HarnessError] = []
        """Of the tasks that a failing row has stopped. The others are run and saved first."""

    def prepare(self, selection: Selection, tasks: Sequence[Task]) -> dict[str, TaskData]:
        """Checks the tasks against the model, and returns the data of those that it can run."""
        if self._config.save_embeddings and not serving_protocol(self._chosen.model, "embed"):
            raise UsageError(
                f"--save_embeddings: {self._chosen.name} gives no embeddings. Leave the flag out."
            )
        tasks = [task for task in tasks if self._can_do(task, selection)]
        self._graders.check(list(filter(self._is_graded, tasks)))
        if self._looks:
            self._looks.required = selection.required
        return self._preparation.load_whole_tasks(tasks, self._results.left_out, self._processes)

    def run(self, selection: Selection, tasks: Sequence[Task]) -> None:
        loaded = self.prepare(selection, tasks)
        runnable = [task for task in tasks if task.name in loaded]
        to_tune = [task for task in runnable if protocol_for(task, self._chosen.model) == "trainable"]
        if untuned := [task for task in runnable if task not in to_tune]:
            self._run_tasks(untuned, self._chosen, loaded, {})
        for task in to_tune:
            self._run_tuned(task, loaded)
        if self._processes.rank == 0 and not (self._errors or self._preparation.unfetched):
            self._results.finish()
        elif self._results.samples and self._config.output_path:
            log.info("The tasks that are finished are in %s", self._config.output_path)
        self._processes.finish()  # so that no process fails before the first has saved
        self._raise_for_unfinished_tasks()

    def _can_do(self, task: Task, selection: Selection) -> bool:
        model = self._chosen.model
        if (reason := refusal(task, model, self._chosen.name)) is None:
            if self._preparation.scores(task):
                usable_metrics(task, model.gives_match_probability or task.kind.derives_match_probability)
                self._judges.of(task)
            if not model.uses_images and task.kind.uses_images and protocol_for(task, model) == "generate":
                log.warning("%s: %s takes no images, and answers without them.", task.name, self._chosen.name)
            return True
        if task.name in selection.required:
            raise task.document.error(("kind",), f"cannot run {task.name}: {reason} Leave it out of --tasks.")
        log.info("%s is left out: %s", task.name, reason)
        self._results.leave_out(task.name, reason)
        return False

    def _is_graded(self, task: Task) -> bool:
        """`--predict_only` leaves the grading to `score`. A split without targets needs it for its submission."""
        return task.kind.protocol_has_grader and (task.spec.predict_only or not self._config.predict_only)

    def _raise_for_unfinished_tasks(self) -> None:
        try:
            self._preparation.raise_if_unfetched()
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
        facts: Mapping[str, Json],
    ) -> None:
        """One engine serves all looks at growing samples, so the model loads once and no request is repeated."""
        store = open_store(self._data_folders, chosen, self._config.no_cache)
        engine = Engine(chosen.model, store, self._processes, self._config.batch_size)
        while growing := self._run_once(tasks, chosen, engine, loaded, facts):
            tasks = [task for task in tasks if task.name in growing]
            loaded = self._preparation.load_larger_samples(tasks, self._results.left_out, self._processes)
            tasks = [task for task in tasks if task.name in loaded]

    def _run_once(
        self,
        tasks: Sequence[Task],
        chosen: ChosenModel,
        engine: Engine,
        loaded: dict[str, TaskData],
        facts: Mapping[str, Json],
    ) -> set[str]:
        """Returns the names of the tasks that need a larger sample."""
        if self._looks:
            tasks = [self._looks.samples[task.name].task for task in tasks]
        runs = {task.name: self._task_run(task, loaded.pop(task.name), chosen) for task in tasks}
        jobs = {name: run.job() for name, run in runs.items()}
        vectors = self._embedding_files(runs, chosen)
        jobs |= {name: file.recording(jobs[name]) for name, file in vectors.items()}
        previews = [(name, run.previews()) for name, run in runs.items() if len(run.chunks) > 1]
        later_jobs = ((name, job) for name, own in previews for job in own)
        growing = set()
        for name, answers, usage in engine.run(jobs, send_failures=True, previews=later_jobs):
            self._results.note_model_loaded(engine.loaded_date)
            run = runs.pop(name)
            if isinstance(answers, HarnessError):
                self._errors.append(answers)
                continue
            if self._looks is None:
                result = self._score(run, answers, chosen)
            else:
                with held_warnings() as warnings:
                    result = self._score(run, answers, chosen)
                    if self._looks.grows(name, result, usage, run.facts):
                        warnings.clear()  # they are about rows that the next look has too
                        growing.add(name)
                        continue
                result = self._looks.finish(name, result, usage, run.facts)
            if result:
                result.embeddings = vectors.pop(name).save if name in vectors else None
                self._add(result, usage, {**run.facts, **facts})
        return growing

    def _embedding_files(self, runs: Mapping[str, TaskRun], chosen: ChosenModel) -> dict[str, EmbeddingFile]:
        """Blind twins get none. Nor does a tuned model, whose vectors are another model's."""
        if not self._config.save_embeddings or self._processes.rank != 0 or chosen is not self._chosen:
            return {}
        from vl_tasks._run.embeddings import EmbeddingFile

        return {
            name: EmbeddingFile(run.task, run.data.samples, chosen.model)
            for name, run in runs.items()
            if not run.task.blind_twin_of
        }

    def _score(self, run: TaskRun, answers: Sequence[Answer], chosen: ChosenModel) -> TaskResult | None:
        if self._preparation.scores(run.task):
            run.facts.update(self._judges.judge(run.task, run.data, answers, chosen.model.dialect))
        return run.result(answers)

    def _add(self, result: TaskResult, usage: Usage, facts: Mapping[str, Json]) -> None:
        self._results.add(result, computed=usage.computed, reused=usage.reused, facts=facts)
        log.info(
            "%s: done (%s computed, %d reused)",
            result.name,
            count_of(usage.computed, "request"),
            usage.reused,
        )

    def _task_run(self, task: Task, data: TaskData, chosen: ChosenModel) -> TaskRun:
        model, seed = chosen.model, self._config.seed
        setup = setup_for(task, model, seed, _training_rows(data), self._processes.device_for(model))
        scorer = None
        if self._processes.rank == 0:
            scorer = Scorer(
                task,
                data,
                seed,
                dialect=model.dialect,
                predict_only=not self._preparation.scores(task),
                with_image_keys=self._results.is_averaged(task.name),
            )
        verdicts = Verdicts(task, self._graders.of(task), model.dialect) if self._is_graded(task) else None
        conversations = Conversations(task, setup, data.examples.samples if data.examples else ())
        is_saved = scorer is not None and self._config.output_path is not None
        return TaskRun(
            conversations,
            data,
            scorer,
            Transcript(conversations, model, len(data.samples)) if is_saved else None,
            is_blind=bool(task.blind_twin_of) and self._chosen.model.uses_images,
            count_failures=self._config.count_failures,
            verdicts=verdicts,
            prompt_label=PromptLabel.of_run(task, model),
        )

    def _run_tuned(self, task: Task, loaded: dict[str, TaskData]) -> None:
        """A tuned model is another model, with a fingerprint and an engine of its own."""
        data, base = loaded[task.name], self._chosen
        identity = {
            "tuned_from": base.fingerprint,
            **tuning_fingerprint_of(task, data),
            "seed": self._config.seed,
        }
        fingerprint = base.fingerprint and hash_value(identity)
        checkpoint = self._config.cache_dir / "tuned" / "v1" / f"{fingerprint}.safetensors"
        is_kept = fingerprint and not self._config.no_cache
        training = Training(
            samples=_training_rows(data),
            seed=self._config.seed,
            processes=self._processes,
            part_size=self._config.batch_size or _TRAINING_PART_SIZE,
            checkpoint=checkpoint if is_kept else None,
        )
        model = task.kind.tuned_model(base.model, training)
        facts = {"tuned_fingerprint": fingerprint, "training_rows": len(training.samples)}
        tuned = replace(base, model=model, identity=identity, fingerprint=fingerprint)
        self._run_tasks([task], tuned, loaded, facts)


def _training_rows(data: TaskData) -> Sequence[Sample]:
    return data.training.samples if data.training else ()
