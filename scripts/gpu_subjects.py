"""The models and rows of `gpu_check.py`, and the three ways of running them that it times."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from observed_generation import Observed, observe
from stand_ins import restated, write_stand_in
from vl_harness_builtin.datasets.scenes import make_scene
from vl_tasks import evaluate

RELEASES = {
    "florence2": ("florence-community/Florence-2-base", "float16"),
    "clip": ("openai/clip-vit-base-patch32", "float16"),
    "qwen": ("Qwen/Qwen2.5-VL-3B-Instruct", "bfloat16"),
}
_QUESTION = "What is on the left?"
_NEW_TOKENS = 12  # random weights never stop
_BARE_BATCH = 32
_UNEVEN_LENGTHS = (3, 11, 4, 6)


class Skipped(Exception):
    """The check cannot be made on this machine."""


@dataclass(frozen=True)
class Outputs:
    """What a run gave: the scores of captions and foils, and the answers to questions."""

    scores: list[float]
    texts: list[str]


class Subject:
    """One model with random weights, and tasks for it on drawn images."""

    def __init__(self, name: str, folder: Path, device: str, is_small: bool) -> None:
        self.name, self.folder, self.device = name, folder, device
        release, self.half_dtype = RELEASES[name]
        self.generates = name != "clip"
        write_stand_in(
            restated(release),
            folder / "model",
            shrunk=is_small,
            dtype=getattr(torch, self.half_dtype),
            gain=1.5 if is_small else None,
        )
        self.checkpoint = f"hf:{folder / 'model'}"
        self._checked_rows, timed_rows = (4, 4) if is_small else (16, 32 if self.generates else 512)
        size = (112, 84) if is_small else (640, 480)
        self._rows = [self._row(index, size) for index in range(timed_rows)]

    def _row(self, index: int, size: tuple[int, int]) -> dict[str, str]:
        scene, path = make_scene("gpu", index), self.folder / f"{index}.jpg"
        scene.image.resize(size).save(path)
        # Texts of unequal length, so that batches are padded.
        foil = make_scene("gpu foil", index).caption + " and a cat" * (index % 3)
        question = _QUESTION + " Look closely." * (index % 3)
        return {"image": str(path), "caption": scene.caption, "foil": foil, "question": question}

    def _task(self, kind: str, rows: Sequence[Mapping[str, object]], **keys: object) -> str:
        (self.folder / f"{kind}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        path = self.folder / f"{kind}.yaml"
        path.write_text(json.dumps({"task": kind, "kind": kind, "dataset": f"{kind}.jsonl", **keys}))
        return str(path)

    def _questions(self, rows: list[dict[str, str]], prompt: str) -> str:
        answered = [{**row, "answers": ["a"]} for row in rows]
        generation = {"max_new_tokens": _NEW_TOKENS}
        return self._task("vqa", answered, prompt=prompt, generation=generation, metrics=["exact_match"])

    def _evaluate(
        self, model: str | transformers.PreTrainedModel, tasks: list[str], **options: Any
    ) -> dict[str, Any]:
        return evaluate(model, tasks, no_cache=True, cache_dir=self.folder / "cache", **options)["samples"]

    def run(self, model: str | transformers.PreTrainedModel, **options: Any) -> Outputs:
        """Scores the checked rows and, if the model generates, answers their questions."""
        rows = self._rows[: self._checked_rows]
        tasks = [self._task("foil", rows)]
        if self.generates:
            tasks.append(self._questions(rows, "{{ question }}"))
        samples = self._evaluate(model, tasks, **options)
        scores = [line["output"][side] for line in samples["foil"] for side in ("caption", "foil")]
        return Outputs(scores, [line["output"] for line in samples.get("vqa", ())])

    def converse(self, **options: Any) -> list[str]:
        """The replies to rows of two, one and no images, after a system turn and an example."""
        example, *rows = self._rows[: self._checked_rows]
        (self.folder / "example.jsonl").write_text(json.dumps({**example, "answers": ["a circle"]}) + "\n")
        asked = [
            {
                "images": [row["image"], rows[0]["image"]][index % 3 :],
                "question": row["question"],
                "answers": ["a"],
            }
            for index, row in enumerate(reversed(rows))
        ]
        task = self._task(
            "vqa",
            asked,
            system="Answer briefly.",
            fewshot={"n": 1, "dataset": "example.jsonl"},
            generation={"max_new_tokens": _NEW_TOKENS},
            metrics=["exact_match"],
        )
        return [line["output"] for line in self._evaluate(self.checkpoint, [task], **options)["vqa"]]

    def answer_unevenly(self, *, drop: bool) -> Observed:
        """The work that one batch of questions takes, when their answers are made to differ in length."""
        task = self._questions(self._rows[: self._checked_rows], "{{ question }}")
        return observe(*self.load("float32"), Path(task), _UNEVEN_LENGTHS, drop=drop)

    @cached_property
    def uneven(self) -> Observed:
        """With finished rows dropped, as by default."""
        return self.answer_unevenly(drop=True)

    @cached_property
    def reference(self) -> Outputs:
        """In float32, one request at a time."""
        return self.run(self.checkpoint, model_args={"dtype": "float32"}, batch_size=1)

    def load(self, dtype: str) -> tuple[transformers.PreTrainedModel, transformers.ProcessorMixin]:
        """The network on the device, and its processor."""
        auto = transformers.AutoModelForImageTextToText if self.generates else transformers.AutoModel
        network = auto.from_pretrained(self.folder / "model", dtype=getattr(torch, dtype))
        return network.to(self.device), transformers.AutoProcessor.from_pretrained(self.folder / "model")

    def throughput(self) -> dict[str, float]:
        """Rows a second, with the model loaded: from files to scores, on ready tensors, and one row at a time."""
        network, processor = self.load("float32" if self.device == "cpu" else self.half_dtype)
        rows = self._rows
        task = self._questions(rows, _QUESTION) if self.generates else self._task("foil", rows)

        def prepared(batch: list[dict[str, str]]) -> transformers.BatchFeature:
            images = [Image.open(row["image"]).convert("RGB") for row in batch]
            texts = [text for row in batch for text in self._texts(row, processor)]
            inputs = processor(images=images, text=texts, padding=True, return_tensors="pt")
            return inputs.to(self.device, network.dtype)

        def forward(inputs: transformers.BatchFeature) -> None:
            with torch.no_grad():
                if self.generates:
                    network.generate(**inputs, max_new_tokens=_NEW_TOKENS, do_sample=False).cpu()
                else:
                    network(**inputs).logits_per_image.cpu()

        def bare_pass() -> None:
            for inputs in batches:
                forward(inputs)

        def card_loop() -> None:
            for row in rows:
                forward(prepared([row]))

        batches = [prepared(rows[start : start + _BARE_BATCH]) for start in range(0, len(rows), _BARE_BATCH)]
        forward(batches[0])  # the first call loads kernels
        ways: dict[str, Callable[[], object]] = {
            "harness": lambda: self._evaluate(network, [task], model_args={"processor": processor}),
            "bare forward pass": bare_pass,
            "model card's loop": card_loop,
        }
        return {name: len(rows) / _seconds(way) for name, way in ways.items()}

    def _texts(self, row: dict[str, str], processor: transformers.ProcessorMixin) -> list[str]:
        if not self.generates:
            return [row["caption"], row["foil"]]
        if not processor.chat_template:
            return [_QUESTION]
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _QUESTION}]}
        return [processor.apply_chat_template([turn], add_generation_prompt=True)]


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
