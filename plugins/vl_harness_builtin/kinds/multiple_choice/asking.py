"""The requests of a multiple-choice row: its question in each rotation, or each of its options to be scored."""

import re
from collections.abc import Sequence
from dataclasses import replace

from vl_harness_builtin.kinds.common.media import filled_media_columns
from vl_harness_builtin.kinds.multiple_choice.choices import Choices
from vl_harness_builtin.kinds.multiple_choice.options import ChoiceOptions
from vl_harness_builtin.possible_answers import settings_with_answers
from vl_tasks.kind import Setup, user_turn
from vl_tasks.types import Clip, Media, Request, Sample, Settings

_IMAGE_MARKER = re.compile(r"<image[ _]?([0-9]{1,4})>")


def rotations(sample: Sample, setup: Setup, options: ChoiceOptions) -> list[Sample]:
    """The row as it is, and if the task rotates its options, a copy for each further order."""
    count = options.rotations_of(sample)
    if count == 1:
        return [sample]
    choices = options.choices_of(sample)
    if not _shows_options(sample, setup, choices):
        raise ValueError("`circular: true` rotates the options, but this model's prompt does not show them")
    copies = []
    for steps in range(count):
        texts = iter(choices.rotated(steps).texts)
        cells = [None if cell is None else next(texts) for cell in sample["choices"]]
        copies.append(replace(sample, values={**sample.values, "choices": cells}))
    return copies


def question_request(sample: Sample, setup: Setup, options: ChoiceOptions) -> Request:
    """The question, to be answered in text."""
    prompt = _prompt(sample, setup, options.choices_of(sample))
    settings = settings_with_answers(setup, options.offered_letters(sample))
    return _request("generate", sample, setup, options, prompt, settings)


def option_requests(sample: Sample, setup: Setup, options: ChoiceOptions) -> list[Request]:
    """A request to score each option."""
    choices = options.choices_of(sample)
    prompt = _prompt(sample, setup, choices)
    settings = {"likelihood": "sum"} if options.likelihood == "sum" else {}
    request = _request("score", sample, setup, options, prompt, settings)
    texts = _scored_texts(sample, setup, options, has_prompt=prompt is not None)
    if any(map(_IMAGE_MARKER.fullmatch, choices.texts)) and texts != choices.letters:
        raise ValueError("an option that is an image has no likelihood. Show the options in the prompt")
    return [replace(request, text=text) for text in texts]


def _scored_texts(sample: Sample, setup: Setup, options: ChoiceOptions, has_prompt: bool) -> Sequence[str]:
    choices = options.choices_of(sample)
    if not choices.texts and (options.choice_text or not has_prompt):
        raise ValueError("the options' texts are to be scored, and it has no 'choices'")
    if options.choice_text:
        setup.facts["scored"] = "choice_text"
        return [
            setup.render(options.choice_text, sample, letter=letter, choice=text)
            for letter, text in zip(choices.letters, choices.texts, strict=True)
        ]
    if not has_prompt:
        question = sample.values.get("question")
        setup.facts["scored"] = "question and option" if question else "option"
        return [f"{question} {text}" if question else text for text in choices.texts]
    if not choices.texts or _shows_options(sample, setup, choices):
        setup.facts["scored"] = "letter"
        return choices.letters
    setup.facts["scored"] = "option"
    return choices.texts


def _prompt(sample: Sample, setup: Setup, choices: Choices) -> str | None:
    return setup.prompt(
        sample, choices=list(choices.texts), letters=list(choices.letters), lettered_choices=choices.lettered
    )


def _shows_options(sample: Sample, setup: Setup, choices: Choices) -> bool:
    """Whether other options would give another prompt."""
    others = Choices(choices.letters, [f"not {text}" for text in choices.texts])
    return _prompt(sample, setup, choices) != _prompt(sample, setup, others)


def _request(
    protocol: str,
    sample: Sample,
    setup: Setup,
    options: ChoiceOptions,
    prompt: str | None,
    settings: Settings,
) -> Request:
    if len(filled := filled_media_columns(sample)) > 1:
        raise ValueError(f"it has both '{filled[0]}' and '{filled[1]}', but a row shows only one of them")
    if isinstance(image := sample.values.get("image"), Media):  # a marker stays text here
        return Request(protocol, image=image, prompt=prompt, settings=settings)
    media = options.media_of(sample)
    if options.only_marked_images and (marked := set(map(int, _IMAGE_MARKER.findall(prompt or "")))):
        media = [each if number in marked else None for number, each in enumerate(media, 1)]
    if any(isinstance(each, Clip) for each in media):
        setup.facts["frames"] = options.frames
    return Request(protocol, messages=[user_turn(prompt or "", media)], settings=settings)
