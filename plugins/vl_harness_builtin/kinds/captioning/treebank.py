"""Penn Treebank tokens as the COCO caption metrics want them, without Java.

It covers what captions hold, and is tested against Stanford's tokenizer. Addresses and emoticons differ.
"""

import re

from vl_harness_builtin.kinds.captioning.treebank_characters import MARKS, SYMBOLS

DROPPED = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])

# The brackets survive: COCO's scorer means to drop them, but lists them in capitals.
_SPELLINGS = {
    **dict(zip("()[]{}", ["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"], strict=True)),
    **{"\u00a3": "#", "\u20ac": "$", "\u00a4": "$", "\u20a0": "$", "\u00a2": "cents"},
    **{"\u00bc": "1/4", "\u00bd": "1/2", "\u00be": "3/4", "\u2153": "1/3", "\u2154": "2/3"},
    **{"\u2010": "-", "\u2011": "-", "\u058a": "-"},
}
_PLAIN = str.maketrans(
    {"\u2018": "`", "\u201b": "`", "\u2026": " ... ", "\u00ad": ""}
    | dict.fromkeys("\u2013\u2014\u2015", " -- ")
    | dict.fromkeys('"\u201c\u201d\u00ab\u00bb\u2039\u203a', " '' ")
)
_ABBREVIATIONS = (
    "mr mrs ms dr prof st mt ft jr sr vs etc inc co corp ltd bros ave blvd rd dept univ gen lt sgt capt col rev "
    "sen gov est sq jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri calif"
)
# Python takes these for parts of words: fractions, raised and circled digits, Roman numerals and the like.
_NUMERALS = r"\u00b2\u00b3\u00b9\u00bc-\u00be\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2460-\u2793"
_ALPHANUMERIC = rf"[^\W_{_NUMERALS}]"
_LETTER = rf"[^\W\d_{_NUMERALS}]"
_WORD = rf"(?:{_LETTER}|[{MARKS}])(?:{_ALPHANUMERIC}|[{MARKS}])*"
_APOSTROPHE = "['\u2019]"
_PART = rf"(?:[dDoOlL]{_APOSTROPHE}(?={_ALPHANUMERIC}{{2}}))?{_ALPHANUMERIC}+"
_CLITIC = r"(?i:[smd]|re|ve|ll)"

# At each position the longest match wins, as in the lexer that this follows.
_RULES = [
    re.compile(rule)
    for rule in (
        rf"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*",
        r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}(?:/[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}){1,2}",
        r"[A-Za-z0-9][A-Za-z0-9.,]{0,40}(?:-[A-Za-z0-9]+)+",
        rf"{_WORD}(?:[.!?]{_WORD})*",
        r"[-+]?(?:\d*(?:[.:,\u066b\u066c]\d+)+|\d+)",
        r"[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+|[\u2080-\u2089]+",
        rf"[A-Za-z](?:\.[A-Za-z])*\.|(?i:{'|'.join(_ABBREVIATIONS.split())})\.|(?i:no)\.(?= ?\d)",
        r"[A-Z]+(?:[+&][A-Z]+)+|[A-Z]+\$",
        rf"(?i:n{_APOSTROPHE}t|'{_CLITIC})(?![A-Za-z])|\u2019{_CLITIC}",
        rf"(?i:{_APOSTROPHE}(?:n{_APOSTROPHE}|em|till?|cause|[2-9]0s)|'n(?![A-Za-z])|\u2019n)",
        rf"{_APOSTROPHE}\d\d(?= |$)|(?i:y){_APOSTROPHE}(?={_LETTER})|[lLdDjJ]{_APOSTROPHE}(?!{_CLITIC})",
        rf"[A-HJ-XZn]{_APOSTROPHE}{_LETTER}{{2,}}|(?i:c'est|c'mon|s'mores|li'l)",
        rf"{_LETTER}+[aeiouyAEIOUY]{_APOSTROPHE}(?!{_CLITIC}\b)[aeiouA-Z]{_LETTER}*",
        rf"#{_WORD}|@[A-Za-z]+|</?[A-Za-z][\w.-]*>",
        r"[?!]+|\*+|_+|#+|-{2,}|\.{3,}|''|``|\S",
    )
]
_KEPT = re.compile(rf"[!-~\u2019{MARKS}{SYMBOLS}]|{_ALPHANUMERIC}")
_OUTSIDE_PLANE_0 = re.compile(r"[\U00010000-\U0010ffff]")
_STRAIGHTENED = re.compile(rf"\u2019{_CLITIC}?|n\u2019t")
_JOINED = re.compile(
    r"\b(can)(not)\b|\b(gon|wan)(na)\b|\b(got)(ta)\b|\b(lem|gim)(me)\b|([a-mo-z])(n['\u2019]t)\b",
    re.IGNORECASE,
)
_SIMPLE = re.compile("[A-Za-z]+")


def tokens(text: str) -> list[str]:
    """The text's tokens in lower case, with its punctuation."""
    text = _OUTSIDE_PLANE_0.sub(" ", text).translate(_PLAIN).replace("&amp;", "&")
    text = " ".join(_JOINED.sub(lambda match: " ".join(filter(None, match.groups())), text).split())
    found, position = [], 0
    while position < len(text):
        simple = _SIMPLE.match(text, position)
        if simple and text[simple.end() : simple.end() + 1] in ("", " "):
            token = simple[0]
        else:
            token = max((match[0] for rule in _RULES if (match := rule.match(text, position))), key=len)
        position += len(token)
        if text.startswith(" ", position):
            position += 1
        if len(token) > 1 or token in _SPELLINGS or _KEPT.match(token):
            found.append(_spelt(token))
    return found


def _spelt(token: str) -> str:
    if token.startswith("..."):
        return "..."
    lowered = token.lower()
    return (
        lowered.replace("\u2019", "'") if _STRAIGHTENED.fullmatch(lowered) else _SPELLINGS.get(token, lowered)
    )
