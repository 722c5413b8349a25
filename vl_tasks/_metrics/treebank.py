"""Penn Treebank tokens as the COCO caption metrics want them, without Java.

It covers what captions hold, and is tested against Stanford's tokenizer. Addresses and emoticons differ.
"""

import re

DROPPED = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])

# The brackets survive: COCO's scorer means to drop them, but lists them in capitals.
_SPELLINGS = {
    **dict(zip("()[]{}", ["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"], strict=True)),
    **{"\u00a3": "#", "\u20ac": "$", "\u00a2": "cents", "\u00bc": "1/4", "\u00bd": "1/2", "\u00be": "3/4"},
}
_PLAIN = str.maketrans(
    {"\u2019": "'", "\u2018": "`", "\u2026": " ... ", "\u2013": " -- ", "\u2014": " -- ", "\u00ad": ""}
    | dict.fromkeys('"\u201c\u201d\u00ab\u00bb', " '' ")
)
_ABBREVIATIONS = (
    "mr mrs ms dr prof st mt ft jr sr vs etc inc co corp ltd bros ave blvd rd dept univ gen lt sgt capt col rev "
    "sen gov est sq jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri calif"
)
_CHARACTER = r"(?:[^\W_\u00bc-\u00be]|[\u0300-\u036f\u0900-\u0dff])"
_LETTER = r"[^\W\d_]"
_PART = rf"(?:[dDoOlL]'(?={_CHARACTER}{{2}}))?{_CHARACTER}+"
_END = rf"(?!{_LETTER})"

# At each position the longest match wins, as in the lexer that this follows.
_RULES = [
    re.compile(rule)
    for rule in (
        rf"{_PART}(?:[-_]{_PART})*",
        r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}(?:/[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}){1,2}",
        r"[A-Za-z0-9][A-Za-z0-9.,]{0,40}(?:-[A-Za-z0-9]+)+",
        rf"{_LETTER}{_CHARACTER}*(?:[.!?]{_LETTER}{_CHARACTER}*)+",
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        rf"[A-Za-z](?:\.[A-Za-z])*\.|(?i:{'|'.join(_ABBREVIATIONS.split())})\.|(?i:no)\.(?= ?\d)",
        r"[A-Z]+(?:[+&][A-Z]+)+|[A-Z]+\$",
        rf"(?i:n't|'[smd]|'re|'ve|'ll|'n'?|'em|'till?|'cause|'[2-9]0s){_END}|'\d\d(?= |$)|(?i:y')(?={_LETTER})",
        rf"{_LETTER}+[aeiouy]'[aeiou]{_LETTER}*",
        r"[#@][A-Za-z]+|</?[A-Za-z][\w.-]*>",
        r"[?!]+|\*+|_+|#+|-{2,}|\.{3,}|''|``|\S",
    )
]
_JOINED = re.compile(
    r"\b(can)(not)\b|\b(gon|wan)(na)\b|\b(got)(ta)\b|\b(lem|gim)(me)\b|([a-mo-z])(n't)\b", re.IGNORECASE
)
_SIMPLE = re.compile("[A-Za-z]+")


def tokens(text: str) -> list[str]:
    text = text.translate(_PLAIN).replace("&amp;", "&")
    text = " ".join(_JOINED.sub(lambda match: " ".join(filter(None, match.groups())), text).split())
    found, position = [], 0
    while position < len(text):
        simple = _SIMPLE.match(text, position)
        if simple and text[simple.end() : simple.end() + 1] in ("", " "):
            token = simple[0]
        else:
            token = max((match[0] for rule in _RULES if (match := rule.match(text, position))), key=len)
        position += len(token)
        position += text.startswith(" ", position)
        found.append("..." if token.startswith("...") else _SPELLINGS.get(token, token.lower()))
    return found
