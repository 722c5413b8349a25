"""What the bridges to lmms-eval and lm-eval share."""

from vl_tasks.types import Settings

NO_GREEDY_FLAG = "A `loglikelihood` task asks whether the target is the greedy answer. Ours do not say."


def decoding_settings(generation_kwargs: Settings) -> Settings:
    """A task's `generation_kwargs` in our words. Tasks of both hosts may have lm-eval's name for the token limit."""
    settings = dict(generation_kwargs)
    if "max_gen_toks" in settings:
        settings["max_new_tokens"] = settings.pop("max_gen_toks")
    return settings
