"""A query against its candidates, where each is any mix of text and an image or video."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from statistics import fmean
from typing import TYPE_CHECKING, Literal

from vl_harness_builtin.kinds.common.media import VideoOptions
from vl_harness_builtin.kinds.common.ranks import ROWS_ARE_CANDIDATES, TOP_HITS, chance_of_a_hit
from vl_harness_builtin.kinds.common.skeletons import SQUARES
from vl_tasks.errors import count_of, excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Prediction,
    Setup,
    Skeleton,
    as_names,
    as_number,
    as_text,
    as_whole_number,
    from_json_text,
)
from vl_tasks.metric import numbered, unit_rows
from vl_tasks.types import Json, Media, Request, Sample

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Flags, Integers, Vectors

Item = tuple[str | None, str | None, Media | None, Media | None]
"""Instruction, text, image and video."""

_LISTS = ("candidate_texts", "candidate_images", "candidate_videos")
_QUERY = ("instruction", "query_text", "query_image", "query_video")
_TARGETS = ("target_text", "target_image", "target_video")


class CandidateRanking(Kind):
    """Where do a query's relevant candidates rank? They are its own list, a corpus, or all rows' targets."""

    protocols = ("embed",)
    default_metrics = ("recall@1", "recall@5", "recall@10", "ndcg@10", "mrr")
    prediction_type = "graded_ranks"

    class Options(VideoOptions):
        fusion: Literal["unit_sum", "raw_sum"] = "unit_sum"
        exclude_query_media: bool = False
        image_marker: str | None = None

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        text, image = Column(as_text, required=False), Column(is_image=True, required=False)
        video = Column(is_video=True, required=False)
        return {
            "instruction": text,
            "query_text": text,
            "query_image": image,
            "query_video": video,
            "target_text": text,
            "target_image": image,
            "target_video": video,
            "candidate_instruction": text,
            "candidate_ids": Column(_positions, required=False, is_shared=True),
            "candidate_texts": Column(_texts, required=False, is_shared=True),
            "candidate_images": Column(is_image=True, is_list=True, required=False, is_shared=True),
            "candidate_videos": Column(is_video=True, is_list=True, required=False, is_shared=True),
            "relevant": Column(_grades, required=False),
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        self._pools_targets = any(name in samples[0].values for name in _TARGETS)
        for sample in samples:
            try:
                self._item(sample, *_QUERY)
                if self._pools_targets:
                    self._item(sample, "candidate_instruction", *_TARGETS)
                else:
                    self._relevant(sample)
            except ValueError as error:
                raise ValueError(f"{sample.where}: {error}") from error

    def random_sample_refusal(self, samples: Sequence[Sample]) -> str | None:
        """A query keeps its whole list or corpus."""
        if self._pools_targets:
            return "its rows' targets are the candidates, and recall among fewer candidates is higher."
        return None

    def _item(self, sample: Sample, *names: str) -> Item:
        instruction, text, image, video = map(sample.values.get, names)
        if not (text or image or video) or (image and video):
            raise ValueError(
                f"expected {names[1]}, or {names[2]} or {names[3]}, or the text with one of the two"
            )
        return instruction, text, image, video

    def _count(self, sample: Sample) -> int:
        lengths = {len(sample[name]) for name in (*_LISTS, "candidate_ids") if name in sample.values}
        if len(lengths) != 1 or not any(name in sample.values for name in _LISTS):
            raise ValueError(
                f"expected lists of one length in any of {', '.join(_LISTS)}, or else {_TARGETS[0]} or its like"
            )
        return lengths.pop()

    def _relevant(self, sample: Sample) -> dict[int, float]:
        """Grades by position. A row names candidates by id if they have ids, else by position."""
        count, ids = self._count(sample), sample.values.get("candidate_ids")
        grades = {}
        for name, grade in sample.values.get("relevant", {}).items():
            position = None
            if ids:
                position = ids.get(name)
            elif name.isdecimal() and int(name) < count:
                position = int(name)
            if position is None:
                raise ValueError(
                    f"the relevant candidate '{name}' is not among its {count_of(count, 'candidate')}"
                )
            grades[position] = grade
        if not grades:
            raise ValueError("the column 'relevant' has to name a candidate with a grade above 0")
        return grades

    def _candidates(self, sample: Sample) -> Iterator[Item]:
        texts, images, videos = (sample.values.get(name) or repeat(None) for name in _LISTS)
        return zip(repeat(sample.values.get("candidate_instruction")), texts, images, videos)

    def _pool(self, samples: Sequence[Sample]) -> tuple[list[Item], list[Integers]]:
        """The distinct candidates, and for each row the places of its own among them."""
        import numpy

        pool: dict[Item, int] = {}

        def places(items: Iterable[Item]) -> Integers:
            return numpy.array([pool.setdefault(item, len(pool)) for item in items])

        if self._pools_targets:
            shared = places(self._item(sample, "candidate_instruction", *_TARGETS) for sample in samples)
            return list(pool), [shared] * len(samples)
        known: dict[Hashable, Integers] = {}  # a corpus is the same lists in every row
        lists = []
        for sample in samples:
            identity = sample.values.get("candidate_instruction"), *(id(sample.values.get(n)) for n in _LISTS)
            if identity not in known:
                known[identity] = places(self._candidates(sample))
            lists.append(known[identity])
        return list(pool), lists

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        import numpy

        from vl_harness_builtin.kinds.common.similarity import class_scores

        pool, lists = self._pool(samples)
        queries = [self._request(self._item(sample, *_QUERY)) for sample in samples]
        candidates = [self._request(item) for item in pool]
        embeddings = yield queries + candidates

        asked, offered = embeddings[: len(queries)], embeddings[len(queries) :]
        files = numbered(map(_file_key, queries + candidates))
        query_files, candidate_files = files[: len(queries)], files[len(queries) :]
        contents = numbered(zip((each.text for each in candidates), candidate_files, strict=True))
        setup.facts.update(distinct_candidates=int(contents.max()) + 1)
        setup.facts.update(truncated_candidates=sum(each.truncated for each in offered))
        query_vectors = unit_rows([each.vector for each in asked])
        blocks = class_scores(query_vectors, unit_rows([each.vector for each in offered]))
        answers = []
        for row, (scores, own) in enumerate(zip(chain.from_iterable(blocks), lists, strict=True)):
            grades = {row: 1.0} if self._pools_targets else self._relevant(samples[row])
            is_rival = ~numpy.isin(contents[own], contents[own[list(grades)]])
            if self.options.exclude_query_media and queries[row].media:
                is_rival &= candidate_files[own] != query_files[row]
            ranks, tied = _ranks(scores[own], is_rival, grades)
            answer = Answer({"ranks": ranks, "tied": tied}, {"truncated": asked[row].truncated})
            if ranks[0][0] > 1:
                is_rival[list(grades)] = True
                hits = [candidates[each] for each in _best(scores, own[is_rival])]
                labels = [{"text": hit.text, "file": hit.media and hit.media.unique_name} for hit in hits]
                answer.details["top_hits"] = [{"query": "the query", "hits": labels}]
            answers.append(answer)
        return answers

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        name, _, cutoff = metric.partition("@")
        if self._pools_targets or not (name == "recall" or metric == "precision@1"):
            return None
        return fmean(
            chance_of_a_hit(len(self._relevant(each)), self._count(each), int(cutoff)) for each in samples
        )

    def context(self, samples: Sequence[Sample]) -> Json:
        lists = {
            id(sample[name]): sample[name] for sample in samples for name in _LISTS if name in sample.values
        }
        rows = [[sample.values.get(name) for name in _TARGETS] for sample in samples]
        named = [
            [each.name if isinstance(each, Media) else each for each in row]
            for row in (*lists.values(), *rows)
        ]
        return [named, [sample.values.get("relevant") for sample in samples], self.options.model_dump()]

    def _request(self, item: Item) -> Request:
        instruction, text, image, video = item
        if image and video:
            raise ValueError(f"a candidate has both the image {image.name} and the video {video.name}")
        if marker := self.options.image_marker:
            instruction, text = (each and each.replace(marker, "").strip() for each in (instruction, text))
        return Request(
            "embed",
            image=image,
            video=self.options.clip(video) if video else None,
            prompt=instruction or None,
            text=text or (None if image or video else ""),
            settings={"fusion": self.options.fusion},
        )

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        output, grades = answer.output, sorted(self.target(sample, answer))
        found = output.get("ranks") if isinstance(output, Mapping) else None
        if not (isinstance(found, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in found)):
            raise ValueError(f'expected {{"ranks": [[RANK, GRADE], ...]}}, not {excerpt(output)}')
        ranks = sorted([as_whole_number(rank), as_number(grade)] for rank, grade in found)
        valid_ranks = {rank for rank, _ in ranks if rank >= 1}
        if sorted(grade for _, grade in ranks) != grades or len(valid_ranks) < len(ranks):
            raise ValueError(f"expected a rank of its own, from 1, for each of the grades {grades}")
        return Prediction(ranks, {"ties": bool(output.get("tied"))})

    def target(self, sample: Sample, answer: Answer) -> list[float]:
        return [1.0] if self._pools_targets else list(self._relevant(sample).values())

    def prediction_on_failure(self, sample: Sample) -> Json:
        if self._pools_targets:
            raise ValueError(ROWS_ARE_CANDIDATES)
        return []

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        names = [each.name for each in SQUARES]
        return Skeleton(
            [
                {
                    "id": each.colour,
                    "query_image": each.image(),
                    "candidate_texts": names,
                    "relevant": each.number,
                }
                for each in SQUARES
            ]
        )


def _file_key(request: Request) -> str | None:
    if request.video:
        return request.video.file.key
    return request.image.key if request.image else None


def _best(scores: Vectors, candidates: Integers) -> list[int]:
    if len(candidates) > TOP_HITS:
        candidates = candidates[(-scores[candidates]).argpartition(TOP_HITS)[:TOP_HITS]]
    return sorted(candidates.tolist(), key=lambda each: -scores[each])


def _ranks(scores: Vectors, is_rival: Flags, grades: Mapping[int, float]) -> tuple[list[list[float]], bool]:
    """The rank and grade of each relevant candidate, and whether any is tied with a rival.

    Among equal scores rivals come first, then the lower grades: a list's order never decides.
    """
    rivals, ranks, tied = scores[is_rival], [], False
    for place, position in enumerate(sorted(grades, key=lambda each: (-scores[each], grades[each])), 1):
        ranks.append([place + int((rivals >= scores[position]).sum()), grades[position]])
        tied |= bool((rivals == scores[position]).any())
    return ranks, tied


def _texts(cell: object) -> tuple[str, ...]:
    if not isinstance(items := from_json_text(cell), list | tuple):
        raise ValueError(f"expected a list, not {excerpt(cell)}")
    # Interned, since the same candidates recur in every row of a benchmark such as MMEB.
    return tuple(sys.intern(item if type(item) is str else _text_or_blank(item)) for item in items)


def _text_or_blank(item: object) -> str:
    return "" if item is None else as_text(item)


def _positions(cell: object) -> dict[str, int]:
    ids = as_names(cell)
    positions = {name: position for position, name in enumerate(ids)}
    if len(positions) < len(ids):
        repeated = next(name for position, name in enumerate(ids) if positions[name] != position)
        raise ValueError(f"the id '{repeated}' is repeated")
    return positions


def _grades(cell: object) -> dict[str, float]:
    """One candidate, a list of them, or a mapping to their grades."""
    value = from_json_text(cell)
    pairs = value.items() if isinstance(value, Mapping) else ((name, 1) for name in as_names(value))
    return {as_text(name): as_number(grade) for name, grade in pairs if as_number(grade) > 0}
