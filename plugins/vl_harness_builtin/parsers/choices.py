"""Reads which option of a multiple-choice question a text chooses. It never guesses."""

import re
from collections.abc import Iterable
from functools import lru_cache, partial

from vl_harness_builtin.parsers import prose
from vl_tasks.types import Frame, Parsed

Match = re.Match[str]

_NOUN = r"(?i:(?:the )?(?:answer )?(?:option|choice|letter):? |选项 ?)"
_NO_OPTION = r"\(?(?i:none|neither|not (?:among|listed|in|one|given|provided))\b|\(?[A-Z]\)?\.?$"
_IN_DOUBT = frozenset({"?"})
"""A rule's finding that ends the search without an answer, since it is no option's letter."""

_NEGATION = r"(?:\b(?:not|cannot|neither|nor|eliminat\w+|exclud\w+|rul\w+ out|unlike|except|than)\b|n't\b)"
_NEGATED_BEFORE = re.compile(rf"{_NEGATION}|\b(?:incorrect|wrong|instead of)\b", re.IGNORECASE)
_NEGATED_AFTER = re.compile(
    rf"\)?(?: \([^()]{{0,40}}\))? ?(?:(?:is|are|does|can|could|would|must|seems|be|also|clearly) ?){{1,3}}"
    rf"(?:{_NEGATION}|incorrect|wrong|false|unlikely|too\b|out\b)"
)
_CALLED_WRONG = re.compile(
    r"[^.\n]{0,80}?(?:\b(?:incorrect|wrong|eliminated|ruled out)\b"
    r"|(?:not|n't) (?:\w+ ){0,2}(?:correct|right|answer|fit|match))"
)
# The answer to "Which is not ...?", as in "The one that is not a fruit is (C)".
_ODD_ONE_OUT = re.compile(
    rf"(?:\b(?:that|which) (?:is|are|does|do|can)(?: ?not\b|n't| incorrect| wrong)(?:(?!{_NEGATION}).)*"
    r"|\b(?:incorrect|wrong) statement) is (?:option )?$"
)
# An option's own text, as in "(B) does not change".
_NEGATIVE_OPTION = re.compile(r"\(?.\) (?:does|can|could|would|must) ?(?:not|n't) [^.\n]{1,60}\.?")
_RETRACTION = re.compile(r"\b(?:wait|actually|on second thoughts?|correction)[,:.!]", re.IGNORECASE)
# What makes a letter part of a name or a formula: E. coli, B cells, C major, A.D., C++, A > B.
_REST_OF_NAME = (
    r"\. ?(?:coli|elegans|subtilis|melanogaster|thaliana|difficile|albicans|pylori|influenzae|anthracis"
    r"|cereus|botulinum|tetani|perfringens|pertussis|histolytica|faecalis|jejuni|trachomatis|sapiens|erectus)\b"
    r"| (?:cells?|lymphocytes?|major|minor|sharp|flat)(?=[.,]|$| (?:scale|chord)\b)"
    r"|\.[A-Z]\.|\+\+|#| ?[+<>\u00d7\u2229\u222a] ?[A-Z]\b"
)
_CONCLUSION = re.compile(
    r"(?:so|therefore|thus|hence|in conclusion|in summary|overall|based on|given|considering)\b",
    re.IGNORECASE,
)
# Markup that sets "A" or "I" off shows that it is a letter, though a word follows.
_SET_OFF = re.compile(
    r"(?:(?<=is )|(?<=: )|(?<=\\boxed))(?:[*${`]|\\\( ?|\\[a-z]{2,6}\{){1,4}[AI](?=[*$}`]| ?\\\))"
)
_ANSWER_LINE = re.compile(r"^(?:final )?answer:", re.IGNORECASE | re.MULTILINE)

_compiled = partial(re.compile, flags=re.MULTILINE)


def multiple_choice(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """The letter of the chosen option: the last one stated as the answer, or else the only one put forward."""
    if choices == "":  # an open question, whose whole answer is matched
        return Parsed(text=prose.unframed(text))
    if not (isinstance(choices, str) and choices.isalnum()):
        raise ValueError("choices must be the options' letters, as in ABCD")
    reader, text = _reader_of(choices), prose.without_markup(_SET_OFF.sub(r"\g<0>)", text))
    found = reader.read(prose.before_next_turn(text)) or reader.read(text)
    if len(found) != 1:
        return Parsed()
    return Parsed(text=next((each for each in choices if each.upper() in found), None))


class _Reader:
    """The rules for one set of options, strongest first. The first that finds any letters decides."""

    def __init__(self, choices: str) -> None:
        upper, either = f"[{choices.upper()}]", f"[{choices.upper()}{choices.lower()}]"
        # Not the start of a word, a number, a formula or a name such as B-cell.
        whole = rf"(?![A-Za-z0-9À-ɏ_^]|{_REST_OF_NAME}|'[a-z]|-[A-Za-z]| ?=|(?<=[0-9])[.,/][0-9])"
        # Before most words, "A" and "I" are English.
        sequel = (
            "because|as|since|is|was|would|which|based|given|and|or|but|for|with|if|seems|appears|matches"
        )
        capital = rf"(?![AI] (?!(?:{sequel})\b)[A-Za-z]){upper}{whole}"
        bracketed = rf"(?<![A-Za-z0-9])[(\[【]{either}[)\]】]"
        letter = rf"(?P<letter>{bracketed}|[('\[]?(?:{capital}|{either}(?!{_REST_OF_NAME})(?=\)|'?\.?$|\. )))"
        option = rf"(?:{_NOUN}\n?)?{letter}"
        named = rf"(?P<letter>(?=.{upper}){bracketed}|\b{_NOUN}\(?{upper}{whole})"
        subject = rf"(?:^|(?<=\w\w[.,:;] )|(?<=[Ss]o )|(?<=think )|(?<=that )|\b(?={_NOUN})|(?=\({upper}\))){option}"
        praise = (
            r"(?:the |my )?(?:(?:correct|right)(?=[.,;:!]|$| because| since| as)"
            r"|(?:(?:correct|right|best|final|most \w+) ){1,2}(?:answer|option|choice|one)|answer)"
        )
        picking = rf"\b(?:the|my) (?:\w+ ){{0,3}}(?:option|choice|match){prose.LINK}|\b(?:choose|select|pick|go with):?"
        joint = r",? \(?(?:or|and|&) (?:maybe |possibly |perhaps )?| ?[,;/、和或] ?|(?<=\))(?=\()|\n(?=.$)"

        self._bare = re.compile(rf"\W{{0,3}}{_NOUN}?(?P<letter>{either})\W{{0,3}}")
        self._stated = _compiled(rf"{prose.STATEMENT}(?:{option}|{_NO_OPTION})")
        self._praised = _compiled(
            rf"{subject}(?:\)|(?:(?<=\))|[).:]| \()[^.,;\n]{{0,60}}?)? (?i:{prose.IS} {praise})"
        )
        self._picked = _compiled(rf"(?i:{picking})\s{option}")
        self._heading = _compiled(
            rf"^{_NOUN}?(?P<letter>{bracketed}|{either}(?!{_REST_OF_NAME})(?=\)|[.:](?![A-Za-z]\.)|$| - ))"
        )
        self._named = _compiled(named)
        self._rival = _compiled(rf"[)\]']?(?:{joint})(?:Answer: )?{option}(?![)\]]? (?:is|was|has|does)\b)")
        self._later_rival = _compiled(rf"(?:(?!{_NEGATION}|from )[^.\n]){{0,60}}? or {named}")
        concluding = (
            r"it(?: is|'s| must be)|I(?: would|'d)? (?:think|say)"
            r"|(?:therefore|thus|hence|so),?(?=.{1,12}\.\Z)"
        )
        # A text that was cut off may end in the article.
        self._closing = _compiled(rf"\b(?i:{concluding}) (?!a\Z){option}\)?\.?\Z")

    def read(self, text: str) -> frozenset[str]:
        if bare := self._bare.fullmatch(text):
            return _letters([bare])
        rules = (
            self._last_stated,
            self._called_correct,
            self._last_picked,
            self._opening,
            self._set_apart,
            self._only_named,
            self._last_words,
        )
        return next((found for rule in rules if (found := rule(text))), frozenset())

    def _last_stated(self, text: str) -> frozenset[str]:
        """As in "Answer: B". The last statement may also be that no option fits."""
        matches = list(prose.assertions(self._stated, text))
        if not matches:
            return frozenset()
        *earlier, last = matches
        if not last["letter"]:
            return _IN_DOUBT
        rival = self._rival.match(text, earlier[-1].end()) if earlier and earlier[-1]["letter"] else None
        if rival and rival.end() == last.end():  # two boxed letters with "or" between them
            return _letters([earlier[-1], last])
        return self._correction(text[last.end() :]) or self._with_rivals(text, last)

    def _correction(self, rest: str) -> frozenset[str]:
        """As in "Wait, it is B", after a stated answer."""
        retraction = _RETRACTION.search(rest)
        if not retraction:
            return frozenset()
        rest = rest[retraction.end() :].lstrip()
        return self._called_correct(rest) or self._last_picked(rest) or self._last_words(rest)

    def _called_correct(self, text: str) -> frozenset[str]:
        """As in "B is the right answer"."""
        matches = [each for each in prose.assertions(self._praised, text) if not _is_negated(text, each)]
        return _letters(matches) | self._with_rivals(text, matches[-1]) if matches else frozenset()

    def _last_picked(self, text: str) -> frozenset[str]:
        """As in "I choose B" or "the closest option is B"."""
        matches = [each for each in prose.assertions(self._picked, text) if not _is_negated(text, each)]
        return self._with_rivals(text, matches[-1]) if matches else frozenset()

    def _opening(self, text: str) -> frozenset[str]:
        """As in "B. A red car", unless that starts a list of the options."""
        first = self._heading.match(text)
        is_option_text = _NEGATIVE_OPTION.fullmatch(text) and not _CALLED_WRONG.match(text)
        if not first or (_is_negated(text, first) and not is_option_text):
            return frozenset()
        found = self._with_rivals(text, first)
        return found if len(found) == 1 else frozenset()

    def _set_apart(self, text: str) -> frozenset[str]:
        """An option on a line of its own, after a lead-in such as "The taller one is:" or at the very end."""
        headings = list(self._heading.finditer(text))
        if not headings:
            return frozenset()
        last = headings[-1]
        continues_list = len(headings) > 1 and _letter(headings[-2]) < _letter(last)
        if text.endswith((":\n", " is\n", " be\n"), 0, last.start()):
            stands_out = not _NEGATED_BEFORE.search(prose.clause_before(text, last.start() - 2))
        elif "\n" in text[last.start() :]:
            stands_out = False
        else:
            stands_out = not continues_list or bool(self._bare.fullmatch(text, last.start()))
            stands_out &= len(headings) == 1 or not self._bare.fullmatch(text.split("\n")[-2])
        if not stands_out or _is_negated(text, last) or _CALLED_WRONG.match(text, last.end() + 1):
            return frozenset()
        return self._with_rivals(text, last)

    def _only_named(self, text: str) -> frozenset[str]:
        """As in "It is the red one (B)": the only option that a conclusion names, or else the whole text."""
        # A line that answers in words, as "Answer: a dog (B)" does, outdates the options named before it.
        text = _ANSWER_LINE.split(text)[-1]
        naming = [sentence for sentence in prose.SENTENCE_END.split(text) if self._named.search(sentence)]
        if naming and _CONCLUSION.match(naming[-1]):
            text = naming[-1]
        mentions = list(self._named.finditer(text))
        if any(_is_negated(text, each) or _CALLED_WRONG.match(text, each.end()) for each in mentions):
            return frozenset()
        rivals = (self._rival.match(text, each.end()) for each in mentions)
        return _letters([*mentions, *rivals])

    def _last_words(self, text: str) -> frozenset[str]:
        """As in "so it is B.", at the very end."""
        return _letters(each for each in prose.assertions(self._closing, text) if not _is_negated(text, each))

    def _with_rivals(self, text: str, match: Match) -> frozenset[str]:
        """The letter, and any that is offered with it: "B or C", "B, D", or the next line of a list."""
        start, end = match.span("letter")
        rivals = [self._rival.match(text, end), self._later_rival.match(text, end)]
        heading = self._heading.match(text, text.rfind("\n", 0, start) + 1)
        if heading and heading.end() >= end:
            rivals.append(self._next_in_list(text, match))
        return _letters([match, *rivals])

    def _next_in_list(self, text: str, match: Match) -> Match | None:
        """A later option at the start of a line, unless a line such as "The others:" starts a new list."""
        following = self._heading.search(text, match.end("letter"))
        if not following or _letter(following) <= _letter(match):
            return None
        lines_between = text[match.end("letter") : following.start()].partition("\n")[2]
        return None if lines_between.endswith(":\n") else following


_reader_of = lru_cache(maxsize=64)(_Reader)


def _letter(match: Match) -> str:
    return match["letter"].rstrip(")]】")[-1].upper()


def _letters(matches: Iterable[Match | None]) -> frozenset[str]:
    return frozenset(_letter(match) for match in matches if match)


def _is_negated(text: str, match: Match) -> bool:
    """As in "it is not (B)" or "(B) is too small"."""
    start, end = match.span("letter")
    before = _ODD_ONE_OUT.sub("", prose.clause_before(text, start))
    return bool(_NEGATED_BEFORE.search(before) or _NEGATED_AFTER.match(text, end))
