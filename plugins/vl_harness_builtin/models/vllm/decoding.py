"""A request's decoding settings as vLLM's fields, over those of the checkpoint, as `hf` has them."""

from vl_harness_builtin.models.chat_inputs import MAX_NEW_TOKENS
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError
from vl_tasks.types import Settings

_NOT_IN_VLLM: dict[str, object] = {
    "num_beams": 1,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "guidance_scale": 1,
    "bad_words_ids": [],
    "suppress_tokens": [],
    "begin_suppress_tokens": [],
    "sequence_bias": [],
    "stop_strings": [],
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "exponential_decay_length_penalty": None,
}
"""Settings of transformers that vLLM lacks, each with the value that has no effect."""
_NOT_IN_VLLM_SAMPLING: dict[str, object] = {"typical_p": 1, "epsilon_cutoff": 0, "eta_cutoff": 0}
_TRANSFORMERS_TOP_K = 50


class Decoding:
    """How one checkpoint generates. Every field is stated, so that no default of the server plays a part."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        # transformers reads the model's config where there is no file for generation.
        own = checkpoint.settings("generation_config.json") or checkpoint.config
        self._own = {name: value for name, value in own.items() if value is not None}

    def check(self, settings: Settings) -> None:
        """Refuses a setting of the task or of the checkpoint that vLLM would ignore."""
        lacking = _NOT_IN_VLLM | (_NOT_IN_VLLM_SAMPLING if settings.get("do_sample") else {})
        for name, neutral in lacking.items():
            value = settings.get(name, self._own.get(name))
            if value is not None and value != neutral:
                whose = "the task" if name in settings else "the checkpoint"
                can_be_set = name in ("num_beams", "no_repeat_ngram_size")
                other_way = f", or go without by --gen_kwargs {name}={neutral}" if can_be_set else ""
                raise UsageError(f"{whose} sets {name}={value}, which vLLM lacks. Run it with hf{other_way}.")

    def fields(self, settings: Settings) -> dict[str, object]:
        """The fields of a request with these settings, apart from its seed."""
        chosen = self._own | dict(settings)
        fields: dict[str, object] = {
            "max_tokens": settings.get("max_new_tokens", MAX_NEW_TOKENS),
            "min_tokens": chosen.get("min_new_tokens", 0),
            "repetition_penalty": chosen.get("repetition_penalty", 1),
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "temperature": 0,
            "logprobs": bool(settings.get("token_logprobs")),
            # Several models write their boxes with special tokens.
            "skip_special_tokens": False,
            "spaces_between_special_tokens": False,
        }
        if settings.get("do_sample"):
            defaults = {"temperature": 1, "top_k": _TRANSFORMERS_TOP_K, "top_p": 1, "min_p": 0}
            fields |= {name: chosen.get(name, default) for name, default in defaults.items()}
        if (ends := self._own.get("eos_token_id")) is not None:
            # vLLM would also stop at the tokenizer's end token, and transformers does not.
            fields |= {"ignore_eos": True, "stop_token_ids": ends if isinstance(ends, list) else [ends]}
        return fields
