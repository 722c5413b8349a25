"""Warns when a task's answers show that its figures may not mean what they seem to."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks._errors import excerpt
from vl_tasks._kinds.detection import NAMED_OTHERWISE
from vl_tasks._kinds.generation import CUT_OFF
from vl_tasks._kinds.text import Captioning, Vqa
from vl_tasks._metrics import scripts, vqa
from vl_tasks._parsers import boxes, reasoning
from vl_tasks._progress import log
from vl_tasks._run.parsing import parser_named
from vl_tasks._spec.task import Task

Line = Mapping[str, Any]

_RAISE_THE_LIMIT = "Raise the token limit of the run, as in --gen_kwargs max_new_tokens=8192."
_NEAR_MATCHES_TO_WARN_OF = 0.05


def warn_of_answers(task: Task, lines: Sequence[Line]) -> None:
    """`lines` are the task's sample lines, with their scores."""
    _warn_of_token_limit(task, lines)
    _warn_of_unclosed_reasoning(task, lines)
    if task.kind.needs_image_size:
        _warn_of_box_order(task, lines)
        _warn_of_category_names(task, lines)
    if isinstance(task.kind, Vqa):
        _warn_of_near_matches(task, lines)
    if isinstance(task.kind, Captioning) and task.kind.options.tokenizer != "unicode":
        _warn_of_unsplit_captions(task, lines)
        _warn_of_composition(task, lines)


def _warn_of_token_limit(task: Task, lines: Sequence[Line]) -> None:
    counts = [line["counts"] for line in lines]
    if cut_off := sum(CUT_OFF in each for each in counts):
        log.warning(
            "%s: %d of %d answers were cut off inside their reasoning, and count as wrong. %s",
            *(task.name, cut_off, len(lines), _RAISE_THE_LIMIT),
        )
    if unfinished := sum(
        "truncated" in line["counts"] and CUT_OFF not in line["counts"] and _says_nothing(line)
        for line in lines
    ):
        log.warning(
            "%s: %d of %d texts reached the token limit before they gave an answer. %s",
            *(task.name, unfinished, len(lines), _RAISE_THE_LIMIT),
        )


def _warn_of_unclosed_reasoning(task: Task, lines: Sequence[Line]) -> None:
    """A file of the user's own does not say which texts were cut off, and such a text may have no tag."""
    unmarked = (
        line for line in lines if "truncated" not in line["details"] and CUT_OFF not in line["counts"]
    )
    texts = [line["output"] for line in unmarked if isinstance(line["output"], str) and line["output"]]
    closed = [text for text in texts if reasoning.closes_reasoning(text)]
    if 0 < len(closed) < len(texts) and all(reasoning.template_opens_reasoning([text]) for text in closed):
        log.warning(
            "%s: %d of %d texts never close their reasoning, as the others do, and were read as answers. If they "
            "were cut off, start each with <think>, so that it counts as wrong.",
            *(task.name, len(texts) - len(closed), len(lines)),
        )


def _says_nothing(line: Line) -> bool:
    return "unparsed" in line["counts"] or line["output"] == ""


def _warn_of_box_order(task: Task, lines: Sequence[Line]) -> None:
    """The key of a box names its convention. The declared parser still stands."""
    read_texts = [line for line in lines if isinstance(line["output"], str) and "parser" in line["details"]]
    for name in sorted(
        {str(line["details"]["parser"]) for line in read_texts} & task.registry.parsers.keys()
    ):
        parser = parser_named(task, name)
        if parser is boxes.y_first:
            key, meaning = "bbox_2d", "x first, as in the dialects qwen2_5_vl and qwen3_vl"
        elif parser in (boxes.unit, boxes.per_mille, boxes.pixels, boxes.input_pixels):
            key, meaning = "box_2d", "y first, as in the dialect gemini"
        else:
            continue
        texts = (line["output"] for line in read_texts if line["details"]["parser"] == name)
        if count := sum(bool(re.search(rf"\b{key}\b", reasoning.without_reasoning(text))) for text in texts):
            log.warning(
                "%s: %d of %d answers have the key %s, which usually means %s. The parser %s read them in "
                "the other order.",
                *(task.name, count, len(lines), key, meaning, name),
            )


def _warn_of_category_names(task: Task, lines: Sequence[Line]) -> None:
    if count := sum(line["counts"].get(NAMED_OTHERWISE, 0) for line in lines):
        log.warning(
            "%s: the category_name of %d results is that of another category than their category_id. The ids "
            "were used. If they are the detector's own, write the task's ids into the file.",
            *(task.name, count),
        )


def _warn_of_near_matches(task: Task, lines: Sequence[Line]) -> None:
    if not any(each.metric.compute is vqa.exact_match for each in task.metrics):
        return
    misses = [line for line in lines if line["scores"].get("exact_match") == 0]
    matches = vqa.normalized_match(*([line[key] for line in misses] for key in ("prediction", "target")))
    near = [line for line, is_match in zip(misses, matches, strict=True) if is_match]
    if len(near) >= _NEAR_MATCHES_TO_WARN_OF * len(lines) and near:
        log.warning(
            "%s: exact_match counts %d of %d answers as wrong for their punctuation, articles or way of "
            "writing numbers alone, such as %s. The metric normalized_match counts them as right, "
            "and is %.1f points higher.",
            *(task.name, len(near), len(lines), excerpt(near[0]["prediction"]), 100 * len(near) / len(lines)),
        )


def _warn_of_composition(task: Task, lines: Sequence[Line]) -> None:
    """An accented letter may be one code point or several, and Stanford's tokenizer tells the two apart."""

    def words(*texts: str) -> set[str]:
        return set(" ".join(texts).split())

    def misses_a_word(caption: str, references: Sequence[str]) -> bool:
        own, others = words(caption), words(*references)
        composed = {unicodedata.normalize("NFC", word) for word in others if not word.isascii()}
        return any(unicodedata.normalize("NFC", word) in composed for word in own - others)

    if count := sum(misses_a_word(line["prediction"] or "", line["target"] or ()) for line in lines):
        log.warning(
            "%s: %d of %d captions have a word that looks like a reference's, but does not match it, since its "
            "letters are composed differently. Save both in Unicode's form NFC.",
            *(task.name, count, len(lines)),
        )


def _warn_of_unsplit_captions(task: Task, lines: Sequence[Line]) -> None:
    references = [line["target"] or () for line in lines]
    pairs = zip(lines, references, strict=True)
    captions = [
        line["prediction"] or "" for line, texts in pairs if scripts.in_spaceless_script(" ".join(texts))
    ]
    if scripts.lack_spaces(captions) and not scripts.rows_without_spaces(references):
        log.warning(
            "%s: the references are split into words, but the captions have no spaces between theirs, so few "
            "can match. To split both into characters, pass --task_args tokenizer=unicode.",
            task.name,
        )
