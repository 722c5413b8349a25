"""Detectors and segmenters, as baselines.

Each image goes through alone: padding to a batch mate's size changes these models' outputs.
"""

from collections.abc import Mapping, Sequence

import numpy
import torch
import transformers
from transformers import BaseImageProcessor, ProcessorMixin
from transformers.image_transforms import center_to_corners_format
from transformers.utils import ModelOutput

from vl_harness_builtin.models.hf.adapter import Adapter
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError
from vl_tasks.types import Input, Region

_OPEN_DETECTIONS = 300  # COCO's evaluation looks at 100 for each category


class _Specialist(Adapter):
    def forward(self, item: Input, **texts: object) -> tuple[ModelOutput, list[tuple[int, int]]]:
        """The outputs, and the original size as the post-processors take it."""
        assert item.image is not None
        inputs = self.processor(images=item.image, return_tensors="pt", **texts)
        outputs = self.network(**self.on_device(inputs))
        for name, value in outputs.items():
            if torch.is_tensor(value) and value.is_floating_point():
                if value.isnan().any():
                    raise ArithmeticError(f"the model's {name} hold NaN; try --model_args dtype=float32")
                outputs[name] = value.float()  # half precision is too coarse for pixel coordinates
        return outputs, [item.image.size[::-1]]


def _boxes(found: Mapping[str, torch.Tensor], names: Mapping[int, str] | Sequence[str]) -> list[Region]:
    columns = (found[name].tolist() for name in ("labels", "scores", "boxes"))
    return [
        Region(label=names[label], score=score, box=box) for label, score, box in zip(*columns, strict=True)
    ]


class Detector(_Specialist):
    """The adapter of detectors with fixed classes, such as DETR."""

    auto_class = "AutoModelForObjectDetection"
    processor_class = "AutoImageProcessor"

    def detect(self, batch: Sequence[Input]) -> list[list[Region]]:
        answers = []
        for outputs, sizes in map(self.forward, batch):
            [found] = self.processor.post_process_object_detection(outputs, threshold=0.0, target_sizes=sizes)
            answers.append(_boxes(found, self.network.config.id2label))
        return answers


class ZeroShotDetector(_Specialist):
    """The adapter of detectors that are told the categories: OWL and Grounding DINO."""

    auto_class = "AutoModelForZeroShotObjectDetection"

    def detect(self, batch: Sequence[Input]) -> list[list[Region]]:
        labels = batch[0].settings["labels"]
        find = self._with_queries if self.network.config.model_type.startswith("owl") else self._with_caption
        answers = []
        for item in batch:
            found = find(item, labels)
            best = found["scores"].argsort(descending=True, stable=True)[:_OPEN_DETECTIONS]
            answers.append(
                _boxes({name: found[name][best] for name in ("labels", "scores", "boxes")}, labels)
            )
        return answers

    def _with_queries(self, item: Input, labels: Sequence[str]) -> Mapping[str, torch.Tensor]:
        queries = [[f"a photo of a {label}" for label in labels]]
        length = self.network.config.text_config.max_position_embeddings
        outputs, sizes = self.forward(item, text=queries, truncation=True, max_length=length)
        return self.processor.image_processor.post_process_object_detection(outputs, 0.0, sizes)[0]

    def _with_caption(self, item: Input, labels: Sequence[str]) -> Mapping[str, torch.Tensor]:
        """Grounding DINO scores each token of "cat. dog."; a class gets the mean over its own tokens."""
        names = [label.lower() for label in labels]
        caption = " ".join(f"{name}." for name in names)
        offsets = self.tokenizer(caption, return_offsets_mapping=True).offset_mapping
        if len(offsets) > self.network.config.max_text_len:
            raise UsageError(f"The categories take {len(offsets)} tokens, more than this model can read.")
        outputs, [(height, width)] = self.forward(item, text=caption)
        probabilities, columns, start = outputs.logits[0].sigmoid(), [], 0
        for name in names:
            own = [n for n, (first, last) in enumerate(offsets) if start <= first < last <= start + len(name)]
            columns.append(probabilities[:, own].mean(-1))
            start += len(name) + 2
        scores = torch.stack(columns, dim=1)
        boxes = center_to_corners_format(outputs.pred_boxes[0]) * scores.new_tensor([width, height] * 2)
        return {
            "scores": scores.flatten(),
            "labels": torch.arange(len(names), device=scores.device).repeat(len(scores)),
            "boxes": boxes.repeat_interleave(len(names), dim=0),
        }


class SemanticSegmenter(_Specialist):
    """The adapter of models that give each pixel a class."""

    auto_class = "AutoModelForSemanticSegmentation"
    processor_class = "AutoImageProcessor"

    def segment(self, batch: Sequence[Input]) -> list[list[Region]]:
        names = class_names(self.network.config.id2label, batch[0].settings["labels"])
        answers = []
        for outputs, sizes in map(self.forward, batch):
            indices = (
                self.processor.post_process_semantic_segmentation(outputs, target_sizes=sizes)[0]
                .cpu()
                .numpy()
            )
            answers.append(
                [Region(label=names[n], mask=indices == n) for n in numpy.unique(indices).tolist()]
            )
        return answers


class UniversalSegmenter(SemanticSegmenter):
    """The adapter of MaskFormer and Mask2Former, which also tell instances apart."""

    auto_class = "AutoModelForUniversalSegmentation"

    @property
    def instance_reader(self) -> BaseImageProcessor:
        """The image processor that turns the outputs into instances."""
        return self.processor

    def segment(self, batch: Sequence[Input]) -> list[list[Region]]:
        if batch[0].settings["mode"] == "classes":
            return super().segment(batch)
        names, answers = self.network.config.id2label, []
        for outputs, sizes in map(self.forward, batch):
            [found] = self.instance_reader.post_process_instance_segmentation(
                outputs, threshold=0.0, target_sizes=sizes, return_binary_maps=True
            )
            pairs = zip(found["segments_info"], found["segmentation"].cpu().numpy(), strict=False)
            answers.append(
                [Region(label=names[e["label_id"]], score=e["score"], mask=mask) for e, mask in pairs]
            )
        return answers


class OneFormer(UniversalSegmenter):
    """The adapter of OneFormer, which is told in words whether classes or instances are wanted."""

    @classmethod
    def load_processor(cls, checkpoint: Checkpoint, location: str, **source: object) -> ProcessorMixin:
        # The class file lies in another repository, and only training and panoptic maps need it.
        images = transformers.OneFormerImageProcessor.from_pretrained(
            location, class_info_file=None, **source
        )
        return transformers.OneFormerProcessor(
            images, transformers.CLIPTokenizer.from_pretrained(location, **source)
        )

    @property
    def instance_reader(self) -> BaseImageProcessor:
        """Mask2Former's keeps overlapping masks and weighs a score by its mask, as AP needs."""
        return transformers.Mask2FormerImageProcessor()

    def forward(self, item: Input, **texts: object) -> tuple[ModelOutput, list[tuple[int, int]]]:
        task = "semantic" if item.settings["mode"] == "classes" else "instance"
        return super().forward(item, task_inputs=[task])


def class_names(own: Mapping[int, str], wanted: Sequence[str]) -> dict[int, str]:
    """The task's name for each of the model's classes. One that the task lacks keeps its own.

    They are matched by name. But checkpoints shorten and respell names, so where that leaves gaps in a model
    with the task's number of classes, most of which agree in place, they are matched by position.
    """

    def synonyms(name: str) -> list[str]:
        return [part.strip().lower() for part in name.replace(";", ",").split(",")]

    by_name = {synonyms(name)[0]: name for name in reversed(wanted)}
    named = {index: by_name.get(synonyms(name)[0], name) for index, name in own.items()}
    if len(own) == len(wanted) and set(named.values()) != set(wanted):
        agreeing = sum(not {*synonyms(own[n])}.isdisjoint(synonyms(name)) for n, name in enumerate(wanted))
        if agreeing > 0.75 * len(wanted):
            return dict(enumerate(wanted))
    return named
