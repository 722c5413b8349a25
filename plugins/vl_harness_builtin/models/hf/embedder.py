"""Turns a chat model into an embedder: the final hidden state of a prompt's last token."""

from collections.abc import Sequence
from typing import Any

from vl_harness_builtin.models.hf.chat import Chat
from vl_harness_builtin.models.hf.chat_rows import Row
from vl_harness_builtin.models.hf.families import EmbeddingPrompt
from vl_tasks._base.templates import template
from vl_tasks.errors import UsageError
from vl_tasks.types import Embedding, Input


class Embedder(Chat):
    prompt: EmbeddingPrompt

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        rows = [self._embedding_row(item) for item in batch]
        has_features = batch[0].image is not None and self._reuses_features()
        features = self._features(rows) if has_features else [None] * len(rows)
        together = has_features or not rows[0].vision
        vectors = []
        for part in [list(range(len(rows)))] if together else [[index] for index in range(len(rows))]:
            inputs = self._collate([rows[i] for i in part], [features[i] for i in part], on_the_left=False)
            states = self.network.base_model(**inputs, use_cache=False).last_hidden_state
            vectors += [
                own[len(rows[index]) - 1].float().cpu() for index, own in zip(part, states, strict=True)
            ]
        return [Embedding(vector) for vector in vectors]

    def _embedding_row(self, item: Input) -> Row:
        self._refuse_placeholders(f"{item.prompt} {item.text}")
        medium = "video" if item.video else "image" if item.image else None
        modalities = " and ".join(filter(None, ["sentence" if item.text is not None else None, medium]))
        words = template(self.prompt.template).render(
            {"instruction": item.prompt or "", "text": item.text or "", "modalities": modalities}
        )
        media: dict[str, Any] = {"images": [item.image]} if item.image else {}
        slots = [medium] if medium else []
        if item.video and getattr(self.processor, "video_processor", None):
            media = {"videos": [self._within_budget(item.video)], "do_sample_frames": False}
        elif item.video:  # an image model reads the frames one after another
            media, slots = {"images": [list(item.video)]}, ["image"] * len(item.video)

        if self.prompt.as_chat:
            if not getattr(self.processor, "chat_template", None):
                raise UsageError(f"This {self._type} checkpoint has no chat template.")
            turn = {
                "role": "user",
                "content": [*({"type": slot} for slot in slots), {"type": "text", "text": words}],
            }
            text = self.processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)
        else:
            text = " ".join([*(str(getattr(self.processor, f"{slot}_token")) for slot in slots), words])
        return self._row(item, text + self.prompt.ending, media)

    def _within_budget(self, frames: Sequence[Any]) -> list[Any]:
        budget, (width, height) = self.prompt.frame_pixels, frames[0].size
        if not budget or width * height <= budget:
            return list(frames)
        factor = (budget / (width * height)) ** 0.5
        return [frame.resize((max(1, int(width * factor)), max(1, int(height * factor)))) for frame in frames]
