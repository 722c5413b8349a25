"""What a row that the model failed on predicts: for each built-in kind, something that every metric finds wrong."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from vl_tasks._data.sample import Sample
from vl_tasks._kinds.base import Answer, Kind, Prediction
from vl_tasks._kinds.classification import Classification, FineTunedClassification, LinearProbe
from vl_tasks._kinds.correlation import Correlation
from vl_tasks._kinds.detection import Detection
from vl_tasks._kinds.foil import Foil
from vl_tasks._kinds.grounding import Grounding
from vl_tasks._kinds.ordering import ImagePairs, OrderedCaptions
from vl_tasks._kinds.phrase_grounding import PhraseGrounding
from vl_tasks._kinds.ranking import CandidateRanking
from vl_tasks._kinds.retrieval import Retrieval
from vl_tasks._kinds.segmentation import ReferringSegmentation, SemanticSegmentation
from vl_tasks._kinds.text import Captioning, Vqa

_REASON = "model_error"
_HIGHEST = sys.float_info.max


def _lost_pair(kind: Any, sample: Sample) -> dict[str, Any]:
    return {"caption": -_HIGHEST, "foil": _HIGHEST, "match_probability": {"caption": 0.0, "foil": 1.0}}


def _no_classes(kind: Any, sample: Sample) -> list[int]:
    return [-1] * min(5, len(kind.classes.names))


_WRONG_PREDICTIONS: dict[type[Kind], Callable[[Any, Sample], Any]] = {
    **dict.fromkeys((Captioning, Vqa, Grounding, PhraseGrounding), lambda *_: None),
    **dict.fromkeys((ReferringSegmentation, OrderedCaptions, ImagePairs), lambda *_: None),
    **dict.fromkeys((Detection, CandidateRanking), lambda *_: []),
    **dict.fromkeys((Classification, LinearProbe, FineTunedClassification), _no_classes),
    SemanticSegmentation: lambda *_: {},
    Foil: _lost_pair,
}


def failed_answer(reason: str) -> Answer:
    return Answer(None, {_REASON: reason})


def has_failed(answer: Answer) -> bool:
    return answer.output is None and _REASON in answer.details


def failed_prediction(kind: Kind, sample: Sample, answer: Answer) -> Prediction | None:
    """`None` unless the model failed on this row."""
    if not has_failed(answer) or why_no_row_may_fail(kind):
        return None
    return Prediction(_WRONG_PREDICTIONS[type(kind)](kind, sample), {"failed": 1})


def why_no_row_may_fail(kind: Kind) -> str | None:
    """The reason, if a failed row of this kind cannot be scored as wrong."""
    if isinstance(kind, Retrieval) or (isinstance(kind, CandidateRanking) and kind._pools_targets):
        return "each row is also a candidate for the others, which would be easier without it"
    if isinstance(kind, Correlation):
        return "a correlation has no wrong score for a single row"
    if type(kind) not in _WRONG_PREDICTIONS:
        return "the harness does not know what a wrong answer of this kind is"
    return None
