"""Turns a chat model into an embedder: the final hidden state of a prompt's last token."""

from collections.abc import Sequence

from PIL.Image import Image

from vl_harness_builtin.models.hf.chat_prompts import ChatPrompts
from vl_harness_builtin.models.hf.chat_rows import Row
from vl_harness_builtin.models.hf.embedding_prompts import EmbeddingPrompt
from vl_tasks.errors import UsageError
from vl_tasks.tools import render_template
from vl_tasks.types import Embedding, Input


class Embedder(ChatPrompts):
    """The adapter of a chat model that is used for its embeddings."""

    embedding_prompt: EmbeddingPrompt

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        """The final hidden state of the last token of each item's prompt."""
        self._make_room([item.conversation for item in batch])
        rows = [self._embedding_row(item) for item in batch]
        self._encode_waiting()
        has_pixels = rows[0].features is None and rows[0].vision
        is_one_batch = not has_pixels and max(map(len, rows)) <= self._most_tokens_in_a_batched_row
        vectors = []
        for part in [rows] if is_one_batch else [[row] for row in rows]:
            inputs = self._collate(part, on_the_left=False)
            states = self.network.base_model(**inputs, use_cache=False).last_hidden_state
            vectors += [own[len(row) - 1].float().cpu() for row, own in zip(part, states, strict=True)]
        return [Embedding(vector) for vector in vectors]

    def _embedding_row(self, item: Input) -> Row:
        self._refuse_placeholders(f"{item.prompt} {item.text}")
        medium = "image" if item.image else None
        if item.video:
            medium = "video"
        modalities = " and ".join(filter(None, ["sentence" if item.text is not None else None, medium]))
        words = render_template(
            self.embedding_prompt.template,
            {"instruction": item.prompt or "", "text": item.text or "", "modalities": modalities},
        )
        media: dict[str, object] = {"images": [item.image]} if item.image else {}
        slots = [medium] if medium else []
        if item.video and getattr(self.processor, "video_processor", None):
            media = {"videos": [self._within_budget(item.video)], "do_sample_frames": False}
        elif item.video:  # an image model reads the frames one after another
            media, slots = {"images": [list(item.video)]}, ["image"] * len(item.video)

        if self.embedding_prompt.as_chat:
            if not getattr(self.processor, "chat_template", None):
                raise UsageError(f"This {self._type} checkpoint has no chat template.")
            turn = {
                "role": "user",
                "content": [*({"type": slot} for slot in slots), {"type": "text", "text": words}],
            }
            text = self.processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)
        else:
            text = " ".join([*(str(getattr(self.processor, f"{slot}_token")) for slot in slots), words])
        row = self._processed(item.conversation, text + self.embedding_prompt.ending, media)
        return self._with_features(row) if item.image else row

    def _within_budget(self, frames: Sequence[Image]) -> list[Image]:
        budget, (width, height) = self.embedding_prompt.frame_pixels, frames[0].size
        if not budget or width * height <= budget:
            return list(frames)
        factor = (budget / (width * height)) ** 0.5
        return [frame.resize((max(1, int(width * factor)), max(1, int(height * factor)))) for frame in frames]
