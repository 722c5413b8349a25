"""A vocabulary of letters and a few words, for a released tokenizer class and its special tokens."""

import string
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

import transformers
from tokenizers.pre_tokenizers import ByteLevel

from stand_ins.shrinking import LARGE_ID

_WORDS = "a and blue cat circle green image left on red square the this triangle yellow"
_LETTERS = [letter for letter in string.printable if not letter.isspace()]
_ROOM = 600
"""For the ordinary tokens of any class."""


def first_free_id(tokens: Mapping[str, object]) -> int:
    """The first id after the ordinary tokens and the special ones with small numbers."""
    return _ROOM + sum(int(number) < LARGE_ID for number in tokens)


def write_vocabulary(settings: Mapping[str, Any], size: int, folder: Path) -> None:
    """`tokenizer.json`, with each special token of this `tokenizer_config.json` at its id."""
    name = settings["tokenizer_class"].removesuffix("Fast")
    special = {int(number): token["content"] for number, token in settings["added_tokens_decoder"].items()}
    pieces, merges = _pieces(name)
    ordinary = chain(
        (piece for piece in dict.fromkeys(pieces) if piece not in special.values()),
        (f"w{number}" for number in count()),
    )
    tokens = [special.get(number) or next(ordinary) for number in range(max(size, max(special) + 1))]
    options: dict[str, object] = {"vocab": {token: number for number, token in enumerate(tokens)}}
    if name == "XLMRobertaTokenizer":
        options["vocab"] = [(token, -1.0) for token in tokens]
    elif name != "BertTokenizer":
        options["merges"] = merges
    tokenizer = getattr(transformers, name)(**options, **_named_tokens(settings))
    tokenizer.add_tokens(list(special.values()), special_tokens=True)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def _named_tokens(settings: Mapping[str, object]) -> dict[str, object]:
    named = {f"{role}_token": settings.get(f"{role}_token") for role in ("bos", "eos", "pad", "unk")}
    return {key: each["content"] if isinstance(each, dict) else each for key, each in named.items() if each}


def _pieces(name: str) -> tuple[list[str], list[tuple[str, str]]]:
    """The ordinary tokens, and the merges that join letters into the words."""
    if name == "BertTokenizer":
        return [*_LETTERS, *(f"##{letter}" for letter in _LETTERS), *_WORDS.split()], []
    if name == "CLIPTokenizer":
        letters = sorted(ByteLevel.alphabet())
        letters += [f"{letter}</w>" for letter in letters]
        words = [[*word[:-1], f"{word[-1]}</w>"] for word in _WORDS.split()]
    elif name in ("GemmaTokenizer", "XLMRobertaTokenizer"):
        letters = ["▁", "\n", *_LETTERS, *(f"<0x{byte:02X}>" for byte in range(256))]
        words = [["▁", *word] for word in _WORDS.split()]
    else:
        letters = sorted(ByteLevel.alphabet())
        words = [["Ġ", *word] for word in _WORDS.split()]
    steps = (("".join(word[:end]), word[end]) for word in words for end in range(1, len(word)))
    merges = list(dict.fromkeys(steps))
    return [*letters, *(start + rest for start, rest in merges)], merges
