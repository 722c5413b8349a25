"""Naming an image's class: zero-shot, by a linear probe, or after fine-tuning."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from vl_harness_builtin.kinds.classification.classes import Classes
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.fine_tuning.recipes import ClassificationRecipe, TrainingPair
from vl_harness_builtin.kinds.fine_tuning.tuned import TunedModel, tuning_fingerprint
from vl_tasks.errors import count_of, excerpt, first_few, log
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    Training,
    as_id,
    as_names,
    as_texts,
    as_whole_number,
)
from vl_tasks.metric import unit_rows
from vl_tasks.model import Model
from vl_tasks.types import Json, Request, Sample

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Vectors

_PLACEHOLDER = re.compile(r"\{(?:c|name|)\}")
_KEPT = 5
_STRENGTHS = (0.1, 1, 10, 100, 1e3, 1e4, 1e5)
_HELD_OUT_SHARE = 0.2
_HELD_OUT_PER_CLASS = 20


def _templates(texts: Sequence[str]) -> Sequence[str]:
    if not all(map(_PLACEHOLDER.search, texts)):
        raise ValueError("each template needs {c} where the class name goes")
    return texts


class _Classifying(Kind):
    """A kind that scores every class for an image, and predicts the five best."""

    protocols: Sequence[str] = ("embed",)
    default_metrics = ("top1", "top5", "mean_per_class")
    prediction_type = "top_classes"
    classes: Classes
    _has_warned = False

    class Options(Kind.Options):
        classes: Annotated[tuple[str, ...] | dict[str, str], Field(min_length=2)] | None = None

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "label": Column(as_id, is_target=True),
            "classes": Column(as_names, required=False, is_shared=True),
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        self.classes = Classes.of(self.options.classes, samples, is_whole)
        self._from_source = samples[0].values.get("classes")
        self._labels([sample for sample in samples if "label" in sample.values])

    def _labels(self, samples: Sequence[Sample]) -> list[int]:
        labels, last_seen = [], None
        for sample in samples:
            try:
                own = sample.values.get("classes", self._from_source)
                is_compared = own is not last_seen and self._from_source is not None
                if is_compared and own != self._from_source:
                    raise ValueError("its list of classes is not that of the first row to be scored")
                last_seen = own
                labels.append(self.classes.index_of(sample["label"]))
            except ValueError as error:
                raise ValueError(f"{sample.where}: {error}") from error
        return labels

    def context(self, samples: Sequence[Sample]) -> Json:
        return list(self.classes.names)

    def _answers(self, blocks: Iterable[Iterable[Vectors]]) -> list[Answer]:
        """Of equal scores the lowest index wins: the order of the classes knows nothing of the answer."""
        answers = []
        for scores in blocks:
            for row in scores:
                best = (-row).argsort(kind="stable")[:_KEPT]
                answers.append(Answer({"classes": best.tolist(), "scores": row[best].tolist()}))
        return answers

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        output = answer.output if isinstance(answer.output, Mapping) else {"classes": answer.output}
        if "scores" not in output:  # which the harness's own outputs have
            self._warn_of_positions()
        best, scores = output.get("classes"), list(output.get("scores") or ())
        indices = [as_whole_number(each) for each in (best if isinstance(best, list) else [best])]
        in_range = {index for index in indices if 0 <= index < len(self.classes.names)}
        if not indices or len(in_range) != len(indices):
            raise ValueError(
                f"expected distinct indices of the {count_of(len(self.classes.names), 'class', 'classes')}, "
                f"not {excerpt(best)}"
            )
        answer.details["class_name"] = self.classes.names[indices[0]]
        return Prediction(indices, {"ties": len(scores) > 1 and scores[0] == scores[1]})

    def _warn_of_positions(self) -> None:
        if self.classes.has_other_numbers and not self._has_warned:
            self._has_warned = True
            log.warning(
                "Outputs are read as positions from 0 in the list of classes, not as labels, and these labels are "
                "other numbers: %s.",
                first_few(
                    [f"output {own[0]} is the label {label}" for label, own in self.classes.by_label.items()],
                    3,
                ),
            )

    def target(self, sample: Sample, answer: Answer) -> int:
        index = self.classes.index_of(sample["label"])
        answer.details["true_class_name"] = self.classes.names[index]
        return index

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        guesses = {"top1": 1, "top5": 5, "mean_per_class": 1}.get(metric)
        return None if guesses is None else min(1, guesses / len(self.classes.names))

    def prediction_on_failure(self, sample: Sample) -> Json:
        return [-1] * min(_KEPT, len(self.classes.names))

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"predicted": line["details"]["class_name"], "true": line["details"].get("true_class_name")}


class Classification(_Classifying):
    """Zero-shot: which class's prompts are closest to the image?"""

    class Options(_Classifying.Options):
        templates: (
            Annotated[tuple[str, ...], BeforeValidator(as_texts), AfterValidator(_templates)] | None
        ) = None

    options: Options
    _templates_of_rows: Sequence[str] | None = None

    @property
    def columns(self) -> Mapping[str, Column]:
        templates = Column(lambda cell: _templates(as_texts(cell)), required=False, is_shared=True)
        return {**super().columns, "templates": templates}

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        super().inspect_rows(samples, is_whole)
        if self.options.templates:
            return
        first = self._templates_of_rows = samples[0].values.get("templates")
        for sample in samples:
            if sample.values.get("templates", first) != first:
                raise ValueError(
                    f"{sample.where}: its templates are not those of the first row, and all rows share their "
                    "prompts. Give one list in the task's key 'templates'"
                )

    def refusal(self, model: Model, protocol: str) -> str | None:
        if getattr(model, "takes_text", True):
            return None
        return (
            "it has no text encoder, which zero-shot classification needs. To measure its image embeddings, "
            "use a task with `kind: linear_probe` and `train` rows."
        )

    def random_sample_refusal(self, samples: Sequence[Sample]) -> str | None:
        """The classes are those of all rows, and every one competes."""
        return None

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        from vl_harness_builtin.kinds.common.similarity import class_scores

        if not self.classes.has_real_names:
            raise ValueError("the labels are only numbers. Give their names in 'classes'")
        templates = self.options.templates or self._templates_of_rows or ["a photo of a {c}."]
        prompts = [name.join(_PLACEHOLDER.split(each)) for name in self.classes.names for each in templates]
        requests = [Request("embed", image=sample["image"]) for sample in samples]
        embeddings = yield requests + [Request("embed", text=prompt) for prompt in prompts]
        images, texts = embeddings[: len(samples)], embeddings[len(samples) :]
        setup.facts.update(classes=len(self.classes.names), templates=list(templates))
        setup.facts.update(truncated_prompts=sum(each.truncated for each in texts))
        by_class = unit_rows([each.vector for each in texts]).reshape(
            len(self.classes.names), len(templates), -1
        )
        return self._answers(
            class_scores(unit_rows([each.vector for each in images]), unit_rows(by_class.mean(1)))
        )

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(lambda square: {"label": square.colour}, keys='templates: ["a {c} square"]\n')


class LinearProbe(_Classifying):
    """Logistic regression on frozen image embeddings of the `train` rows."""

    needs_training_rows = True

    class Options(_Classifying.Options):
        shots: PositiveInt | None = None
        inverse_regularization: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = _STRENGTHS
        max_iterations: PositiveInt = 300

    options: Options

    def choose_training(self, training: Sequence[Sample], seed: int) -> list[Sample]:
        """Shuffled within each class. For few shots only they and a few to hold out are kept, and embedded."""
        by_class = defaultdict(list)
        for sample, label in zip(training, self._labels(training), strict=True):
            by_class[label].append(sample)
        rng, shots = random.Random(seed), self.options.shots
        count = len(training) if shots is None else shots + _HELD_OUT_PER_CLASS
        return [sample for own in by_class.values() for sample in rng.sample(own, min(count, len(own)))]

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        from vl_harness_builtin.kinds.classification import probe

        labels = self._labels(setup.training)
        trained, fitted, held_out = self._parts(labels)
        if not held_out and len(self.options.inverse_regularization) > 1:
            raise ValueError(
                "too few training rows to hold any out. Give one value in 'inverse_regularization'"
            )
        embeddings = yield [Request("embed", image=sample["image"]) for sample in (*setup.training, *samples)]
        features = unit_rows([each.vector for each in embeddings])
        problem = probe.Problem(
            features, labels, len(self.classes.names), self.options.max_iterations, setup.device
        )
        strength = problem.best_strength(self.options.inverse_regularization, fitted, held_out)
        classifier = problem.fit(trained, strength)
        setup.facts.update(inverse_regularization=strength, converged=classifier.converged)
        setup.facts.update(training_rows=len(trained), held_out_rows=len(held_out))
        return self._answers(problem.scores(classifier, range(len(labels), len(features))))

    def _parts(self, labels: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
        """The rows of the final fit, and those to fit and to hold out while choosing the regularisation."""
        by_class = defaultdict(list)
        for row, label in enumerate(labels):
            by_class[label].append(row)
        shots, fitted, held_out = self.options.shots, [], []
        for rows in by_class.values():
            count = shots or len(rows) - min(_HELD_OUT_PER_CLASS * 5, round(_HELD_OUT_SHARE * len(rows)))
            fitted += rows[:count]
            held_out += rows[count:]
        return fitted if shots else list(range(len(labels))), fitted, held_out


class FineTunedClassification(_Classifying):
    """Classification after fine-tuning the image encoder, under a new head, on the `train` rows."""

    protocols = ("trainable",)
    needs_training_rows = True

    class Options(_Classifying.Options):
        recipe: ClassificationRecipe = ClassificationRecipe()

    options: Options

    def _training_pairs(self, training: Sequence[Sample]) -> list[TrainingPair]:
        count = len(self.classes.names)
        return [
            (sample["image"], (label, count))
            for sample, label in zip(training, self._labels(training), strict=True)
        ]

    def tuning_fingerprint(self, training: Sequence[Sample]) -> Mapping[str, Json]:
        return tuning_fingerprint(self.options.recipe, self._training_pairs(training))

    def tuned_model(self, base: Model, training: Training) -> Model:
        return TunedModel(base, self.options.recipe, self._training_pairs(training.samples), training)

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        # What the tuned model gives for an image is its head's score for each class.
        logits = yield [Request("embed", image=sample["image"]) for sample in samples]
        return self._answers([(each.vector for each in logits)])
