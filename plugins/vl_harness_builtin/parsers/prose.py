"""What the readers of prose share: text without its markup, and the places where it states an answer.

Every repeat in these patterns is bounded or cannot overlap the next, so that reading takes linear time.
"""

import re
import unicodedata
from collections.abc import Iterator

_FRAMING = re.compile(r"</?s>|<pad>")
_ANSWER_TAGS = (
    ("<answer>", "</answer>"),
    ("<CONCLUSION>", "</CONCLUSION>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_box|>", "<|end_of_box|>"),
)

_FINAL_MARKER = re.compile(r"\\(?:boxed|fbox)\b|<answer>|<conclusion>|<\|begin_of_box\|>", re.IGNORECASE)
_LATEX_SPACE = re.compile(r"\\(?:[,;:! \\(\[]|q?quad\b)|~")
_MARKUP = re.compile(
    r"\\(?:text|math|operatorname|bold|underline|displaystyle|left|right|bf|rm)[a-z]{0,6}"
    r"|\\[)\]]|</?(?:[a-z|][a-z_|\u2581]{0,20}|\|?[A-Z_]{5,20}\|?)>|(?<![^\W_])_++|(?<!_)_++(?![^\W_])|(?<![A-G])#|[*`${}\"\u201c\u201d]"
)
_LOOSE_SPACE = re.compile(r"(?<=\() | (?=[),]|\.(?![0-9]))")
_BULLET = re.compile(r"^(?:[-\u2022>]|(?i:assistant:)) ")
_SINGLE_QUOTE = re.compile("[\u2018\u2019]")
_NEXT_TURN = re.compile(r"(?P<answer>.+)\n(?:question|q|user|human):", re.IGNORECASE)

# "Answer" in English, and in the languages that models most often slip into.
_ANSWER = (
    r"(?:\b(?:answers?|ans|antwort|respuesta|r\u00e9ponse|resposta|risposta|\u043e\u0442\u0432\u0435\u0442)"
    r"|\u7b54\u6848|\u7b54\u3048|\u6b63\u89e3|\uc815\ub2f5)"
)
_HEDGES = (
    r"(?: ?(?:therefore|thus|then|indeed|actually|clearly|definitely|most|likely|probably|still|,)){0,4}"
)
IS = rf"(?:(?:is|are|(?:would|should|must|will|might) be|(?:has|seems|appears) to be|remains)\b{_HEDGES})"
"""The verb of a statement."""
LINK = (
    rf"(?:(?:(?:, | (?:to|for|from|among|here|that|which|based|in|closest|matching)\b)[^.:?!\n]{{0,120}}?)?"
    rf"{_HEDGES} {IS} ?:?|'? ?[:=|])"
)
"""What joins a noun such as "answer" to its value."""
STATEMENT = (
    rf"(?i:(?:{_ANSWER}|\b(?:correct|right|final) (?:answer )?(?:option letter|option|choice|letter)s?)"
    rf"(?:{LINK}| ?[-\u2013\u2014\u2192] | (?:ist|es|est)\b:?|\u5e94?\u8be5?[\u662f\u4e3a\u9009\u306f\uc740] ?:?)"
    r"|^(?:final )?answer(?:$|(?= .\.?$))|\u6545\u9009:?)\s?"
)
"""What stands before a stated answer, as in "The answer is" or "Answer:"."""

SENTENCE_END = re.compile(r"(?<=[.!?]) |\n")

_CLAUSE_START = re.compile(
    r".*(?:[.!?;:,\n]| - |\b(?:but|so|therefore|thus|hence)\b)", re.DOTALL | re.IGNORECASE
)
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|suppose|say that|(?<!\bI )(?:might|may|could|would|some|many) (?:think|say|assume|argue)"
    r"|thought|not (?:think|believe|mean|sure)|n't (?:think|believe|mean))\b"
    r"|\b(?:incorrect|wrong|another|other|remaining|alternative|next|second|tempting|worst|least|previous|initial|first)"
    r"[- ](?:\w+ )?$",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\)? ?\?|\)?,? (?:only )?if\b")
_UNREAL = re.compile(r"\b(?:if\b[^,]{0,80}?\b(?:were|was|had)|otherwise|^had|^were)\b", re.IGNORECASE)
_OTHER_CASE = re.compile(r"\bif (?:you meant?|(?:it|this|that|there) were)\b|^otherwise\b", re.IGNORECASE)
_CLAUSE_LENGTH = 80


def unframed(text: str) -> str:
    """The text without the tokens that start, end and pad a sequence."""
    return _FRAMING.sub("", text).strip()


def tagged_span(text: str) -> tuple[int, int]:
    """Where the content of the last pair of answer tags stands, or else the whole text."""
    start, end = 0, len(text)
    if "<" not in text:
        return start, end
    for opening, closing in _ANSWER_TAGS:
        if (found := text.rfind(opening, start, end)) >= 0:
            start = found + len(opening)
            end = start + len(text[start:end].partition(closing)[0])
    return start, end


def without_markup(text: str) -> str:
    """The words, with single spaces and no empty lines. A boxed or tagged answer becomes a stated one."""
    text = _SINGLE_QUOTE.sub("'", unicodedata.normalize("NFKC", unframed(text))).replace("\u3002", ". ")
    text = _MARKUP.sub("", _LATEX_SPACE.sub(" ", _FINAL_MARKER.sub(" Answer: ", text)))
    lines = (_BULLET.sub("", " ".join(line.split())) for line in text.splitlines())
    return _LOOSE_SPACE.sub("", "\n".join(line for line in lines if line))


def before_next_turn(text: str) -> str:
    """The first line, if a new question follows it, as when a base model writes on. Otherwise nothing."""
    run_on = _NEXT_TURN.match(text)
    return run_on["answer"] if run_on else ""


def clause_before(text: str, position: int) -> str:
    """The words of the clause that lead up to `position`."""
    window = text[max(0, position - _CLAUSE_LENGTH) : position]
    earlier = _CLAUSE_START.match(window)
    return window[earlier.end() :] if earlier else window


def assertions(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The matches that the writer means: not those in a condition, a question or a rejected thought."""
    for match in pattern.finditer(text):
        is_doubted = _DOUBT.search(clause_before(text, match.start())) or _CONDITION.match(text, match.end())
        if not (is_doubted or _is_counterfactual(text, match)):
            yield match


def _is_counterfactual(text: str, match: re.Match[str]) -> bool:
    """As in "If it were red, the answer would be A"."""
    window = text[max(0, match.start() - 2 * _CLAUSE_LENGTH) : match.end()]
    sentence = SENTENCE_END.split(window)[-1]
    return bool(_OTHER_CASE.search(sentence) or ("would" in sentence and _UNREAL.search(sentence)))
