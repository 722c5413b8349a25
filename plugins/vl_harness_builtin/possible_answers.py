"""How a kind tells the model `random` which answers a question allows, and tells no other model."""

from collections.abc import Sequence

from vl_tasks.kind import Setup
from vl_tasks.types import Settings

POSSIBLE_ANSWERS = "possible_answers"
"""A model that has this key in its `prompts` gets a setting of the same name."""


def settings_with_answers(setup: Setup, answers: Sequence[str]) -> Settings:
    """The task's decoding settings, and for a model that asks for them, the possible answers."""
    if answers and POSSIBLE_ANSWERS in setup.model_prompts:
        return {**setup.generation, POSSIBLE_ANSWERS: list(answers)}
    return setup.generation
