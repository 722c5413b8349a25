"""X-CLIP, which embeds a clip as a whole."""

import logging
from collections.abc import Sequence

import torch
from PIL.Image import Image
from transformers import PreTrainedModel, ProcessorMixin

from vl_harness_builtin.models.hf.dual_encoder import DualEncoder
from vl_tasks.types import Embedding, Input

log = logging.getLogger("vl_tasks.hf")


class VideoEncoder(DualEncoder):
    """The adapter of X-CLIP. An image is embedded as a still clip."""

    def __init__(self, network: PreTrainedModel, processor: ProcessorMixin) -> None:
        super().__init__(network, processor)
        log.warning(
            "X-CLIP's texts are embedded once for all videos, without its video-specific prompts. "
            "Its published figures use them."
        )

    def preprocess(self, image: Image) -> None:
        """Nothing: its processor takes clips, not lone images."""

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        if batch[0].text is not None:
            return super().embed(batch)
        vision = self.network.config.vision_config
        clips = [list(item.video) if item.video else [item.image] * vision.num_frames for item in batch]
        # The released files do not state the size of the crop, whose default fits only 224 pixels.
        crop = {"height": vision.image_size, "width": vision.image_size}
        pixels = [
            self.image_processor(clip, crop_size=crop, return_tensors="pt").pixel_values for clip in clips
        ]
        output = self.network.get_video_features(**self.on_device({"pixel_values": torch.cat(pixels)}))
        return [Embedding(vector) for vector in output.pooler_output.float().cpu()]
