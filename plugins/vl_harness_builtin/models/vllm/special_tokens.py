"""Keeps a user's text from being read as markup: the server tokenizes a whole prompt at once."""

from collections.abc import Iterable, Sequence

from vl_harness_builtin.models.chat_inputs import Turn
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import InputRefused, excerpt

_PLACEHOLDER_KEYS = ("image_token_id", "image_token_index", "video_token_id", "video_token_index")
_FILES_WITH_TEMPLATES = ("chat_template.json", "processor_config.json", "tokenizer_config.json")


def named_token(checkpoint: Checkpoint, name: str) -> str | None:
    """The text of the tokenizer's `eos_token`, `pad_token` or the like."""
    token = checkpoint.settings("tokenizer_config.json").get(name)
    return token["content"] if isinstance(token, dict) else token


class SpecialTokens:
    """A checkpoint's special tokens, which are refused in the same places as by `hf`."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        added = checkpoint.settings("tokenizer_config.json").get("added_tokens_decoder") or {
            token["id"]: token for token in checkpoint.settings("tokenizer.json").get("added_tokens", ())
        }
        placeholder_ids = [checkpoint.config.get(key) for key in _PLACEHOLDER_KEYS]
        self._placeholders = [token["content"] for id_, token in added.items() if int(id_) in placeholder_ids]
        self._all = [token["content"] for token in added.values() if token.get("special")]
        templates = str([checkpoint.settings(name).get("chat_template") for name in _FILES_WITH_TEMPLATES])
        if file := checkpoint.file("chat_template.jinja"):
            templates += file.read_text(encoding="utf-8")
        end = named_token(checkpoint, "eos_token")
        self._turn_marks = [token for token in self._all if token in templates or token == end]

    def check_turns(self, turns: Sequence[Turn]) -> None:
        """A lone prompt about an image may be in the model's own format, and a begun reply may open a block."""
        images = sum(not isinstance(part, str) for turn in turns for part in turn.parts)
        for turn in turns:
            _refuse(self._placeholders, turn.text, "the place of an image or video")
            is_begun_reply = turn is turns[-1] and turn.role == "assistant"
            if not (is_begun_reply or len(turns) == images == 1):
                _refuse(self._turn_marks, turn.text, "part of its chat template")

    def check_scored(self, text: str) -> None:
        """`hf` spells out such a token in a scored text, which vLLM cannot be asked to do."""
        _refuse([*self._all, *self._placeholders], text, "a special token")


def _refuse(tokens: Iterable[str], text: str, meaning: str) -> None:
    for token in tokens:
        if token in text:
            raise InputRefused(f"Remove {token} from {excerpt(text)}: the model would read it as {meaning}.")
