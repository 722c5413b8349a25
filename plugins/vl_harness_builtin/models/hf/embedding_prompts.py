"""The prompts with which a chat model is made an embedder."""

from collections.abc import Collection
from dataclasses import dataclass

from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.tools import render_template


@dataclass(frozen=True)
class EmbeddingPrompt:
    """The text whose last token gives the embedding. Its fields are part of the fingerprint."""

    template: str
    """Jinja over `instruction`, `text` and `modalities`. It follows the image or video."""
    as_chat: bool = True
    ending: str = ""
    frame_pixels: int | None = None


_WORDS = "{{ [instruction, text] | select | join(' ') }}"


EMBEDDING_PROMPTS = {
    "unite": EmbeddingPrompt(
        _WORDS + "\nSummary above {{ modalities }} in one word:",
        ending="<|endoftext|>",
        frame_pixels=360 * 420,
    ),
    "vlm2vec": EmbeddingPrompt(_WORDS, as_chat=False),
}


def embedding_prompt(choice: object, architectures: Collection[str]) -> EmbeddingPrompt | None:
    """The preset or template that the user chose, if any. UNITE's checkpoints name themselves."""
    if choice is None:
        return EMBEDDING_PROMPTS["unite"] if "UniteQwen2VL" in architectures else None
    if "{{" not in str(choice) and choice not in EMBEDDING_PROMPTS:
        raise UsageError(
            f"--model_args: {unknown_name('embedder', choice, EMBEDDING_PROMPTS)} Or give a template."
        )
    prompt = EMBEDDING_PROMPTS.get(str(choice)) or EmbeddingPrompt(str(choice))
    try:
        render_template(prompt.template, dict.fromkeys(("instruction", "text", "modalities"), ""))
    except ValueError as error:
        raise UsageError(f"--model_args: embedder: {error}.") from error
    return prompt
