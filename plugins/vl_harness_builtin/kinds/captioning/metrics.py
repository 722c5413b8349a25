"""COCO's caption metrics, through pycocoevalcap and always over the whole corpus."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.captioning import java, scripts, treebank
from vl_harness_builtin.kinds.common.clipscore import ClipScoreOptions, Cosines
from vl_harness_builtin.kinds.common.ranges import SHARE, Range
from vl_tasks.metric import Metric

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats


@dataclass(frozen=True)
class Corpus:
    """The tokenised captions and references, keyed by row as pycocoevalcap takes them."""

    references: dict[int, list[str]]
    candidates: dict[int, list[str]]


def tokenise(
    predictions: Sequence[str | None], targets: Sequence[Sequence[str]], options: object = None
) -> Corpus:
    """The corpus, split by the `tokenizer` of the kind's options if they have one."""
    tokenizer = getattr(options, "tokenizer", "python")
    rows = [[prediction or "", *texts] for prediction, texts in zip(predictions, targets, strict=True)]
    split = _split(rows, tokenizer)
    joined = [
        [" ".join(token for token in each if token not in treebank.DROPPED) for each in row] for row in split
    ]
    return Corpus(dict(enumerate(row[1:] for row in joined)), dict(enumerate(row[:1] for row in joined)))


def _split(rows: Sequence[Sequence[str]], tokenizer: str) -> Iterator[Iterable[list[str]]]:
    """The tokens of each text. A row is a caption and then its references."""
    if tokenizer == "java":
        tokens = iter(java.stanford_tokens([text for row in rows for text in row]))
        return (islice(tokens, len(row)) for row in rows)
    by_unicode = (
        range(len(rows)) if tokenizer == "unicode" else scripts.rows_without_spaces([row[1:] for row in rows])
    )
    return (
        map(scripts.unicode_tokens if index in by_unicode else treebank.tokens, row)
        for index, row in enumerate(rows)
    )


def cider(corpus: Corpus) -> list[float] | None:
    """Each row's CIDEr-D."""
    from pycocoevalcap.cider.cider import Cider

    if len(corpus.references) < 2:
        return None
    return Cider().compute_score(corpus.references, corpus.candidates)[1].tolist()


def rouge_l(corpus: Corpus) -> list[float]:
    """Each row's ROUGE-L."""
    from pycocoevalcap.rouge.rouge import Rouge

    return Rouge().compute_score(corpus.references, corpus.candidates)[1].tolist()


def bleu(corpus: Corpus, order: int) -> Callable[[Floats], float]:
    """Corpus BLEU from pycocoevalcap's counts and constants, with weights so that the images can be resampled."""
    import numpy
    from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

    rows = []
    for row, [candidate] in corpus.candidates.items():
        counts = cook_test(candidate, cook_refs(corpus.references[row], n=order), eff="closest", n=order)
        rows.append([counts["testlen"], *counts["correct"], counts["reflen"], *counts["guess"]])
    table = numpy.array(rows, dtype=float)

    def value(weights: Floats) -> float:
        above, below = (weights @ table).reshape(2, -1)
        length_ratio, *precisions = (above + 1e-15) / (below + 1e-9)
        return float(numpy.prod(precisions) ** (1 / order) * numpy.exp(min(0, 1 - 1 / length_ratio)))

    return value


def sentence_scores(name: str, texts: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
    """Each text's own CIDEr, BLEU or ROUGE-L, for judging those metrics against human ratings."""
    from pycocoevalcap.bleu.bleu import Bleu

    corpus = tokenise(texts, references)
    if name.startswith("bleu"):
        return Bleu(int(name[-1])).compute_score(corpus.references, corpus.candidates, verbose=0)[1][-1]
    scores = cider(corpus) if name == "cider" else rouge_l(corpus)
    if scores is None:
        raise ValueError("CIDEr needs more than one row")
    return scores


def _clipscores(
    with_references: bool, judgements: Sequence[Cosines], _: object, options: ClipScoreOptions
) -> list[float]:
    return [options.score(row, with_references, options.clamp) for row in judgements]


def _clipscore_range(with_references: bool, options: ClipScoreOptions) -> Range:
    return options.score_range(with_references)


_caption = partial(
    Metric, kinds=["captioning"], prediction_type="caption", prepare=tokenise, value_range=SHARE
)

METRICS = [
    _caption(
        name="cider",
        compute=cider,
        value_range=(0, 10),
        description="CIDEr-D; its weights come from the scored references, so a subset scores higher",
        undefined_when="for one image, since its weights come from the other images",
    ),
    *(
        _caption(
            name=f"bleu{order}",
            compute=partial(bleu, order=order),
            allows_sampling=True,
            description=f"corpus BLEU-{order}",
        )
        for order in range(1, 5)
    ),
    *(
        Metric(
            name=name,
            kinds=["captioning"],
            prepare=partial(_clipscores, name == "refclipscore"),
            compute=list,
            value_range=partial(_clipscore_range, name == "refclipscore"),
            needs_judge=True,
            rows_are_independent=True,
            description=f"{title}, by the model that the task names as its judge",
        )
        for name, title in (("clipscore", "CLIPScore"), ("refclipscore", "RefCLIPScore"))
    ),
    _caption(name="rouge_l", compute=rouge_l, allows_sampling=True, description="ROUGE-L"),
    _caption(
        name="meteor",
        compute=lambda corpus: java.meteor(corpus.references, corpus.candidates),
        check=java.require_java,
        description="METEOR 1.5; needs Java",
    ),
    _caption(
        name="spice",
        compute=lambda corpus: java.spice(corpus.references, corpus.candidates),
        check=java.require_spice,
        description="SPICE; needs Java and CoreNLP 3.6.0",
    ),
]
