"""Florence-2's task tokens, and the sentences that they stand for."""

import re
from collections.abc import Collection

from vl_tasks.errors import UsageError, unknown_name

FLORENCE2_WHOLE_PROMPTS = {
    "<CAPTION>": "What does the image describe?",
    "<DETAILED_CAPTION>": "Describe in detail what is shown in the image.",
    "<MORE_DETAILED_CAPTION>": "Describe with a paragraph what is shown in the image.",
    "<OD>": "Locate the objects with category name in the image.",
    "<DENSE_REGION_CAPTION>": "Locate the objects in the image, with their descriptions.",
    "<REGION_PROPOSAL>": "Locate the region proposals in the image.",
    "<OCR>": "What is the text in the image?",
    "<OCR_WITH_REGION>": "What is the text in the image, with regions?",
}


FLORENCE2_OPEN_PROMPTS = {
    "<CAPTION_TO_PHRASE_GROUNDING>": "Locate the phrases in the caption: {}",
    "<OPEN_VOCABULARY_DETECTION>": "Locate {} in the image.",
    "<REFERRING_EXPRESSION_SEGMENTATION>": "Locate {} in the image with mask",
    "<REGION_TO_SEGMENTATION>": "What is the polygon mask of region {}",
    "<REGION_TO_CATEGORY>": "What is the region {}?",
    "<REGION_TO_DESCRIPTION>": "What does the region {} describe?",
    "<REGION_TO_OCR>": "What text is in the region {}?",
}


def florence2_sentence(prompt: str, own_tokens: Collection[str] = ()) -> str:
    """The sentence that a leading task token stands for. A token further on is the user's text.

    A prompt that starts with one of `own_tokens`, on which the model was tuned, stays as it is.
    """
    token = re.match(r"\s*(<[A-Z_]+>)", prompt)
    if token is None or token[1] in own_tokens:
        return prompt
    name, rest = token[1], prompt[token.end() :].strip()
    if name in FLORENCE2_OPEN_PROMPTS:
        return FLORENCE2_OPEN_PROMPTS[name].format(rest)
    if name not in FLORENCE2_WHOLE_PROMPTS:
        # The model would read it as plain characters and answer with something plausible.
        problem = unknown_name(
            "Florence-2 task token", name, FLORENCE2_WHOLE_PROMPTS | FLORENCE2_OPEN_PROMPTS
        )
        raise UsageError(
            f"{problem} If the model was tuned on it, send the prompt as written with "
            f"--model_args task_tokens={name.strip('<>')}"
        )
    if rest:
        raise UsageError(f"the task token {name} must be the whole prompt.")
    return FLORENCE2_WHOLE_PROMPTS[name]
