"""The prompts of the model families, by kind."""

POINT_PROMPT = "built-in:pointing"
"""The key of the prompts that ask for a point. No newer kind's prompts stand under its name, since a plugin's
older kind of that name would get them."""

_CHAT_PROMPTS = {"foil": "Describe this image in one sentence."}
_REGION_PROMPT = "Please provide the bounding box coordinate of the region this sentence describes: "
_JSON_PROMPTS = _CHAT_PROMPTS | {
    "grounding": "Locate {{ expression }} in this image and output the bbox coordinates in JSON format.",
    "detection": "Locate every instance that belongs to the following categories: {{ labels | join(', ') }}. "
    "Output the bbox coordinates and labels in JSON format.",
    "phrase_grounding": "Locate each noun phrase of this caption, in order: {{ caption }}\n"
    "Output the bbox coordinates in JSON format, with the phrase as the label.",
    POINT_PROMPT: "Point to: {{ expression }}\n"
    'Output its coordinates in JSON format, as [{"point_2d": [x, y], "label": NAME}].',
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
        "built-in:counting": "<CAPTION_TO_PHRASE_GROUNDING>{{ things }}",
        "built-in:generalized_grounding": "<CAPTION_TO_PHRASE_GROUNDING>{{ expression }}",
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
        "built-in:generalized_grounding": "detect {{ expression }}",
        "detection": "detect {{ labels | join(' ; ') }}",
    },
    "kosmos2": {
        "foil": "An image of",
        "captioning": "An image of",
        "vqa": "Question: {{ question }} Answer:",
        "grounding": "<grounding><phrase> {{ expression }}</phrase>",
        "built-in:generalized_grounding": "<grounding><phrase> {{ expression }}</phrase>",
    },
}

Y_FIRST_PROMPTS = {
    kind: f'{request}\nAnswer with a JSON list of {{"box_2d": [ymin, xmin, ymax, xmax], "label": {label}}}, '
    "with coordinates normalized to 0-1000."
    for kind, request, label in (
        ("grounding", "Give the bounding box of: {{ expression }}", "NAME"),
        ("phrase_grounding", "Locate each noun phrase of this caption, in order: {{ caption }}", "PHRASE"),
        ("detection", "Find every object of these categories: {{ labels | join(', ') }}.", "CATEGORY"),
        (
            "built-in:generalized_grounding",
            "Find every object that this describes, or answer [] if there is none: {{ expression }}",
            "NAME",
        ),
    )
}
"""By kind, in place of its default prompt, which asks for x first."""
Y_FIRST_PROMPTS[POINT_PROMPT] = (
    "Point to: {{ expression }}\n"
    'Answer with a JSON list of one {"point": [y, x], "label": NAME}, with coordinates normalized to 0-1000.'
)

MOLMO_PROMPTS = {POINT_PROMPT: "Point to {{ expression }}"}


def plain_point_prompts(scale: str = "") -> dict[str, str]:
    """The general prompts of a dialect of bare numbers. `scale` is the words that name its scale."""
    return {POINT_PROMPT: f"Point to: {{{{ expression }}}}\nAnswer with one point [x, y]{scale}."}


def asks_only_for_a_box(prompt: str) -> bool:
    """Whether the answer to this pointing prompt is a box, and not a point."""
    words = prompt.casefold()
    return "box" in words and "point" not in words


def asks_for_a_label(prompt: str) -> bool:
    """Whether the answer to this grounding prompt names the thing beside its box."""
    return "json" in prompt.casefold() or prompt.startswith(("<CAPTION_TO_PHRASE_GROUNDING>", "detect "))
