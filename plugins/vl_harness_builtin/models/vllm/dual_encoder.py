"""CLIP and SigLIP on the server, with texts prepared as in their training and as by `hf`."""

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.vllm.chat import content_part
from vl_harness_builtin.models.vllm.connection import Connection
from vl_harness_builtin.models.vllm.special_tokens import named_token
from vl_tasks.errors import UsageError
from vl_tasks.types import Embedding, Input, LoadedImage

_DEFAULT_LENGTHS = {"clip": 77, "siglip": 64}
_SIGLIP2_VOCABULARY = 256_000


class DualEncoder:
    """Asks a served CLIP or SigLIP for vectors. It sends token ids, since the server would not pad a text."""

    def __init__(self, connection: Connection, checkpoint: Checkpoint) -> None:
        self._connection = connection
        model_type, text_config = checkpoint.config["model_type"], checkpoint.config.get("text_config") or {}
        self._length = text_config.get("max_position_embeddings", _DEFAULT_LENGTHS[model_type])
        self._is_lower_case = text_config.get("vocab_size") == _SIGLIP2_VOCABULARY
        self._padding = self._padding_token(checkpoint) if model_type == "siglip" else []

    def _padding_token(self, checkpoint: Checkpoint) -> list[int]:
        token = named_token(checkpoint, "pad_token")
        ids = self._connection.tokens({"prompt": token, "add_special_tokens": False}) if token else []
        if len(ids) != 1:
            raise UsageError(
                f"The tokenizer of {checkpoint.location} has no padding token, which SigLIP needs."
            )
        return ids

    def embed(self, item: Input) -> Embedding:
        """The vector of an image or of a text. A text that is too long is cut, with its end token kept."""
        if item.image is not None:
            image = content_part(LoadedImage(item.image, preprocessed=item.preprocessed))
            return Embedding(self._vector({"messages": [{"role": "user", "content": [image]}]}))
        text = item.text or ""
        ids = self._connection.tokens({"prompt": text.lower() if self._is_lower_case else text})
        kept = ids[:-1][: self._length - 1] + ids[-1:]
        padded = kept + self._padding * (self._length - len(kept))
        return Embedding(self._vector({"input": padded}), truncated=len(ids) > self._length)

    def _vector(self, body: dict[str, object]) -> list[float]:
        # The activation would normalise it, and `fusion: raw_sum` needs its length.
        answer = self._connection.ask("/v1/embeddings", body | {"use_activation": False})
        return list(answer["data"][0]["embedding"])
