"""The size at which Qwen2-VL and Qwen2.5-VL see an image. The second writes its boxes in pixels of that."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from vl_harness_builtin.models.chat_inputs import QWEN_CELL, Size, Turn, question_images, qwen_size
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.vllm.options import VllmOptions
from vl_tasks.errors import UsageError
from vl_tasks.types import LoadedImage

RESIZING_TYPES = ("qwen2_vl", "qwen2_5_vl")


class InputSize:
    """Works the size out from the checkpoint's files, and checks it against each prompt that the server read."""

    def __init__(self, checkpoint: Checkpoint, options: VllmOptions) -> None:
        own = checkpoint.settings("processor_config.json").get("image_processor")
        own = own or checkpoint.settings("preprocessor_config.json")
        sources: Sequence[Mapping[str, Any]] = (options.image_options, own)

        def bound(name: str, edge: str, default: int) -> int:
            for source in sources:
                if value := source.get(name) or (source.get("size") or {}).get(edge):
                    return int(value)
            return default

        self._bounds = (
            bound("min_pixels", "shortest_edge", 3136),
            bound("max_pixels", "longest_edge", 1_003_520),
        )
        self._image_token = checkpoint.config["image_token_id"]

    def of_question(self, turns: Sequence[Turn], prompt_ids: Sequence[int]) -> Size | None:
        """The size of the question's first image; `None` if it has none."""
        images = [part for turn in turns for part in turn.parts if isinstance(part, LoadedImage)]
        expected = sum(math.prod(self._size(image)) for image in images) // QWEN_CELL**2
        if (seen := prompt_ids.count(self._image_token)) != expected:
            raise UsageError(
                f"The server made {seen} tokens of a prompt's images, where min_pixels={self._bounds[0]} and "
                f"max_pixels={self._bounds[1]} give {expected}. Boxes would be read at the wrong scale. "
                "Give the server's min_pixels and max_pixels in --model_args."
            )
        return next(map(self._size, question_images(turns)), None)

    def _size(self, loaded: LoadedImage) -> Size:
        return qwen_size(loaded.image.size, *self._bounds)
