"""`check_kind`: whether a kind keeps the promises that runs, saved samples, the report and exports rest on."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from vl_tasks._base.errors import UsageError, excerpt, unknown_name
from vl_tasks._base.files import write_atomically
from vl_tasks._cli.task_skeleton import task_files
from vl_tasks._engine.adapters import relayed
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.processes import Processes
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer, SampleLine
from vl_tasks._interfaces.views import Picture
from vl_tasks._registry import Registry
from vl_tasks._run import api, settings
from vl_tasks._run.failed_answers import failed_answer, why_row_may_not_fail
from vl_tasks._run.lines import unscored_line
from vl_tasks._run.matching import protocol_for, refusal, setup_for
from vl_tasks._run.measuring import Measurer, usable_metrics
from vl_tasks._run.models import ChosenModel, choose_model, open_store
from vl_tasks._run.preparing import Preparation
from vl_tasks._run.scoring import score_task
from vl_tasks._spec.task import Task
from vl_tasks._testing.fake_model import FAKE_PROTOCOLS, FakeModel
from vl_tasks._testing.models import require
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Job, Request
from vl_tasks._types.sample import Sample

T = TypeVar("T")

_MOST_ROWS = 32


def check_kind(
    kind: str,
    task: settings.PathLike | None = None,
    *,
    model: object = None,
    plugins: Iterable[object] = (),
) -> None:
    """Raises `AssertionError` if the kind of this name breaks a promise that the harness relies on.

    It runs the first 32 rows of `task`, a name or a YAML file, or else of the kind's `task_skeleton`. A fake model
    answers, once by each of the kind's protocols; a kind that fine-tunes needs a `model`. `model` and `plugins` are
    as for `evaluate`. It checks that:

    - outputs, predictions and targets are JSON data, and scoring the saved samples gives the run's figures;
    - if the kind or a metric has `rows_are_independent`, a row on its own gets the same result;
    - no metric finds `prediction_on_failure` better than the model's answer;
    - the report's pictures and fields can be shown;
    - if `export_refusal` is `None`, the bare answers to one round of requests give the same predictions.
    """
    plugins = list(plugins)
    registry = Registry(plugins)
    if kind not in registry.kinds:
        raise UsageError(f"check_kind: {unknown_name('kind', kind, registry.kinds)}")
    with tempfile.TemporaryDirectory() as scratch:
        name = _written_skeleton(kind, registry, Path(scratch)) if task is None else str(task)
        _, tasks = settings.choose_tasks(registry, [name], None)
        if [each.spec.kind for each in tasks] != [kind]:
            raise UsageError(f"check_kind: {name} is not one task of the kind {kind}.")
        for number, each in enumerate(_fake_models(tasks[0]) if model is None else [model]):
            chosen = choose_model(each, {}, registry, {})
            if protocol_for(tasks[0], chosen.model) != "trainable":  # whose model exists only inside a run
                _KindCheck(tasks[0], chosen).run()
            _check_rescoring(name, chosen.model, plugins, Path(scratch, f"run{number}"))


def _written_skeleton(kind: str, registry: Registry, folder: Path) -> str:
    if registry.kinds[kind].task_skeleton() is None:
        raise UsageError(f"check_kind: the kind {kind} has no task_skeleton, so pass one of its tasks.")
    for path, content in task_files("checked_task", kind, registry).items():
        write_atomically(folder / path, content)
    return str(folder / "checked_task.yaml")


def _fake_models(task: Task) -> list[Model]:
    kind = task.kind
    prompts = {} if kind.default_prompt else {kind.prompt_name or task.spec.kind: "Answer."}
    models = [FakeModel(protocol, prompts) for protocol in kind.protocols if protocol in FAKE_PROTOCOLS]
    reasons = [refusal(task, model, "the fake model") for model in models]
    if all(reasons):
        reason = reasons[0] if reasons else f"the fake model has no {' or '.join(kind.protocols)}."
        raise UsageError(f"check_kind: {reason} Pass a model.")
    return [model for model, reason in zip(models, reasons, strict=True) if reason is None]


@contextmanager
def _step(what: str) -> Iterator[None]:
    """Whatever the kind raises in it is a broken promise."""
    try:
        yield
    except AssertionError:
        raise
    except Exception as error:
        raise AssertionError(f"{what} fails: {type(error).__name__}: {error}") from error


def _require_json(value: object, what: str) -> None:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"{what} is not JSON data: {error}.") from error


def _check_rescoring(task: str, model: Model, plugins: Sequence[object], folder: Path) -> None:
    with _step("A run"):
        ran = api.evaluate(model, task, limit=_MOST_ROWS, no_cache=True, output_path=folder, plugins=plugins)
    with _step("Scoring the saved samples"):
        scored = api.score(task, folder, limit=_MOST_ROWS, plugins=plugins)
    require(
        scored["results"] == ran["results"],
        f"The saved samples score {scored['results']}, but the run scored {ran['results']}. "
        "All that predict and target need has to be in the Answer, as JSON data.",
    )


class _KindCheck:
    """The checks that call the kind directly, with one model."""

    def __init__(self, task: Task, chosen: ChosenModel) -> None:
        self._task, self._kind, self._model = task, task.kind, chosen.model
        folders = settings.open_data_folders(None, None, may_fetch=True)
        preparation = Preparation(
            model=chosen.model, data_folders=folders, limit=_MOST_ROWS, skip_missing=False
        )
        with _step("Reading the rows"):
            self._data = preparation.load([task], {})[task.name]
        self._samples = list(self._data.samples)
        training = self._data.training.samples if self._data.training else ()
        self._setup = setup_for(task, chosen.model, 0, training, "cpu")
        store = open_store(folders, chosen, no_cache=True)
        self._engine = Engine(chosen.model, store, Processes("cpu", alone=True), None)

    def run(self) -> None:
        values = [dict(sample.values) for sample in self._samples]
        with _step("infer"):
            answers = self._result_of(self._kind.infer(self._samples, self._setup))
        require(len(answers) == len(self._samples), "infer must return one Answer for each sample.")
        lines = [self._line(sample, answer) for sample, answer in zip(self._samples, answers, strict=True)]
        if self._kind.rows_are_independent:
            require(
                values == [dict(sample.values) for sample in self._samples],
                "rows_are_independent is true, but the kind changes its samples.",
            )
            self._check_rows_alone(lines)
        self._check_metrics_alone(lines)
        self._check_failures(answers)
        self._check_report(lines)
        if self._kind.export_refusal() is None and self._setup.protocol in ("generate", "score"):
            self._check_bare_answers(lines)

    def _result_of(self, job: Job[T]) -> T:
        [(_, result, _)] = self._engine.run({self._task.name: job})
        return result

    def _line(self, sample: Sample, answer: Answer) -> SampleLine:
        with _step("predict or target"):
            line = unscored_line(self._task, sample, answer, self._model.dialect, with_target=True)
        for field, value in line.items():
            _require_json(value, f"{sample.where}: its {field}")
        return line

    def _check_rows_alone(self, lines: Sequence[SampleLine]) -> None:
        for sample, line in zip(self._samples[::-1], lines[::-1], strict=True):
            copy = replace(sample)
            with _step("rows_are_independent is true, but infer on one row"):
                [answer] = self._result_of(self._kind.infer([copy], self._setup))
            alone = self._line(copy, answer)
            require(
                alone == line,
                f"rows_are_independent is true, but {sample.where} gives {alone} on its own, "
                f"and {line} among the others.",
            )

    def _check_metrics_alone(self, lines: Sequence[SampleLine]) -> None:
        for chosen in usable_metrics(self._task, self._model.gives_match_probability):
            if not chosen.metric.rows_are_independent or chosen.metric.needs_judge:
                continue
            with _step(f"The metric {chosen.name}, which has rows_are_independent,"):
                together = Measurer(self._task, lines).result(chosen)
                alone = [Measurer(self._task, [line]).result(chosen) for line in lines]
                require(
                    together is None or list(together) == [scores[0] for scores in alone],
                    f"The metric {chosen.name} has rows_are_independent, but a row's score depends on the others.",
                )

    def _check_failures(self, answers: Sequence[Answer]) -> None:
        with _step("prediction_on_failure"):
            may_fail = [not why_row_may_not_fail(self._kind, sample) for sample in self._samples]
        if not any(may_fail) or any(each.metric.needs_judge for each in self._task.metrics):
            return
        failed = [failed_answer("Error") if may else own for may, own in zip(may_fail, answers, strict=True)]
        for sample, answer in zip(self._samples, failed, strict=True):
            self._line(sample, answer)
        with _step("Scoring"):
            usual = self._figures(answers)
        with _step("Scoring prediction_on_failure"):
            worst = self._figures(failed)
        signs = {each.name: 1 if each.metric.higher_is_better else -1 for each in self._task.metrics}
        for own, on_failure in zip(usual, worst, strict=True):
            for name in own.keys() & on_failure.keys():
                require(
                    signs[name] * on_failure[name] <= signs[name] * own[name],
                    f"{name} finds prediction_on_failure ({on_failure[name]}) better than an answer ({own[name]}).",
                )

    def _figures(self, answers: Sequence[Answer]) -> list[dict[str, float]]:
        """The task's figures by metric, and then each row's."""
        result = score_task(self._task, self._data, answers, 0)
        overall = {name: each.value for name, each in result.estimates.items() if each.value is not None}
        return [overall, *(line["scores"] for line in result.lines)]

    def _check_report(self, lines: Sequence[SampleLine]) -> None:
        for sample, line in zip(self._samples, lines, strict=True):
            with _step("report_pictures"):
                pictures = list(self._kind.report_pictures(sample, line))
            for picture in pictures:
                require(
                    isinstance(picture, Picture) and isinstance(picture.media, Media),
                    f"report_pictures has to give Pictures of the row's Media, not {excerpt(picture)}.",
                )
            with _step("report_fields"):
                fields = dict(self._kind.report_fields(sample, line))
            _require_json(fields, f"{sample.where}: what report_fields gives")

    def _check_bare_answers(self, lines: Sequence[SampleLine]) -> None:
        """Another harness gives back only a row's text, or the values of its scores."""
        broken = "export_refusal is None, but"
        for sample, line in zip(self._samples, lines, strict=True):
            with _step(f"{broken} infer on one row"):
                rounds = self._rounds_of(sample)
            require(len(rounds) == 1, f"{broken} infer has {len(rounds)} rounds.")
            if self._setup.protocol == "generate":
                require(len(rounds[0]) == 1, f"{broken} a row has {len(rounds[0])} requests to generate.")
                output = self._setup.answer(Request("generate"), rounds[0][0]).output
            else:
                output = [score.value for score in rounds[0]]
            with _step(f"{broken} predict on the output {excerpt(output)}"):
                bare = unscored_line(
                    self._task, sample, Answer(output), self._model.dialect, with_target=True
                )
            require(
                (bare["prediction"], bare["target"]) == (line["prediction"], line["target"]),
                f"{broken} the bare output {excerpt(output)} gives the prediction {excerpt(bare['prediction'])}, "
                f"and the kind's own gives {excerpt(line['prediction'])}.",
            )

    def _rounds_of(self, sample: Sample) -> list[list[Any]]:
        """The model's answers in each round of this row."""
        rounds = []

        def ask(requests: Sequence[Request]) -> Job[list[object]]:
            answers = yield requests
            rounds.append(answers)
            return answers

        self._result_of(relayed(self._kind.infer([sample], self._setup), ask))
        return rounds
