"""The prompts of the model families, by kind."""

_CHAT_PROMPTS = {"foil": "Describe this image in one sentence."}
_REGION_PROMPT = "Please provide the bounding box coordinate of the region this sentence describes: "
_JSON_PROMPTS = _CHAT_PROMPTS | {
    "grounding": "Locate {{ expression }} in this image and output the bbox coordinates in JSON format.",
    "detection": "Locate every instance that belongs to the following categories: {{ labels | join(', ') }}. "
    "Output the bbox coordinates and labels in JSON format.",
    "phrase_grounding": "Locate each noun phrase of this caption, in order: {{ caption }}\n"
    "Output the bbox coordinates in JSON format, with the phrase as the label.",
}

# Where a model was tuned or evaluated with a wording, that wording is kept as it is.
PROMPTS: dict[str, dict[str, str]] = {
    "default": _CHAT_PROMPTS,
    "florence2": {
        "foil": "<CAPTION>",
        "captioning": "<CAPTION>",
        "vqa": "{{ question }}",
        "grounding": "<CAPTION_TO_PHRASE_GROUNDING>{{ expression }}",
        "phrase_grounding": "<CAPTION_TO_PHRASE_GROUNDING>{{ caption }}",
        "referring_segmentation": "<REFERRING_EXPRESSION_SEGMENTATION>{{ expression }}",
        "detection": "<OD>",
        "detection_mask": "<REGION_TO_SEGMENTATION>{{ coordinates }}",
    },
    "qwen2_vl": _CHAT_PROMPTS | {"grounding": _REGION_PROMPT + "{{ expression }}"},
    "qwen2_5_vl": _JSON_PROMPTS,
    "qwen3_vl": _JSON_PROMPTS,
    "internvl": _CHAT_PROMPTS | {"grounding": _REGION_PROMPT + "<ref>{{ expression }}</ref>"},
    "paligemma": {
        "foil": "caption en",
        "captioning": "caption en",
        "vqa": "answer en {{ question }}",
        "grounding": "detect {{ expression }}",
        "detection": "detect {{ labels | join(' ; ') }}",
    },
    "kosmos2": {
        "foil": "An image of",
        "captioning": "An image of",
        "vqa": "Question: {{ question }} Answer:",
        "grounding": "<grounding><phrase> {{ expression }}</phrase>",
    },
}

Y_FIRST_PROMPTS = {
    kind: f'{request}\nAnswer with a JSON list of {{"box_2d": [ymin, xmin, ymax, xmax], "label": {label}}}, '
    "with coordinates normalized to 0-1000."
    for kind, request, label in (
        ("grounding", "Give the bounding box of: {{ expression }}", "NAME"),
        ("phrase_grounding", "Locate each noun phrase of this caption, in order: {{ caption }}", "PHRASE"),
        ("detection", "Find every object of these categories: {{ labels | join(', ') }}.", "CATEGORY"),
    )
}
"""By kind, in place of its default prompt, which asks for x first."""


def asks_for_a_label(prompt: str) -> bool:
    """Whether the answer to this grounding prompt names the thing beside its box."""
    return "json" in prompt.casefold() or prompt.startswith(("<CAPTION_TO_PHRASE_GROUNDING>", "detect "))
