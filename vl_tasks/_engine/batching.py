"""Orders requests into batches, and shares the batches out among processes."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vl_tasks._engine.keys import length_of, media_in, own_media, shape_of
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Request
from vl_tasks._types.video import Clip

# What a vision pass costs, counted in characters of text. Only the balance between processes rests on it.
_IMAGE_COST = 500
_REQUEST_COST = 50
# A block of videos holds at most this many frames for each place in a batch, or else a single video.
_FRAMES_PER_PLACE = 4
# Requests on several images can link any number of them. So many at most are kept together.
_MOST_LINKED_FRAMES = 32


@dataclass
class Block:
    """Some images with all of their requests. It runs on one process, and its images are decoded once."""

    keys_by_shape: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    images: dict[str, Media | Clip] = field(default_factory=dict)
    frames: int = 0
    """How many decoded pictures it holds in memory."""
    cost: int = 0

    def __len__(self) -> int:
        return sum(map(len, self.keys_by_shape.values()))

    def has_room_for(self, other: Block, batch_size: int) -> bool:
        if self.frames + other.frames > _FRAMES_PER_PLACE * batch_size:
            return False
        return self.keys_by_shape.keys() == other.keys_by_shape.keys() and all(
            len(self.keys_by_shape[shape]) + len(keys) <= batch_size
            for shape, keys in other.keys_by_shape.items()
        )

    def absorb(self, other: Block) -> None:
        for shape, keys in other.keys_by_shape.items():
            self.keys_by_shape[shape] += keys
        self.cost += other.cost - _IMAGE_COST * other.frames
        for media in other.images.values():
            self.hold(media)

    def hold(self, media: Media | Clip) -> None:
        if (key := media.key) not in self.images:
            frames = media.frames if isinstance(media, Clip) else 1
            self.images[key] = media
            self.frames += frames
            self.cost += _IMAGE_COST * frames


def plan_blocks(requests: Mapping[str, Request], batch_size: int) -> list[Block]:
    """The blocks in which to run these requests.

    Longest first, so that padding is small and a shortage of memory shows at once.

    A block has one batch of each shape, unless a single image has more requests than fit in one.
    """
    blocks: list[Block] = []
    for unit in sorted(_units(requests), key=lambda unit: sorted(unit.keys_by_shape)):
        if blocks and blocks[-1].has_room_for(unit, batch_size):
            blocks[-1].absorb(unit)
        else:
            blocks.append(unit)
    return blocks


def joined(blocks: Iterable[Block], batch_size_for: Callable[[Block], int]) -> Iterator[Block]:
    """Joins neighbouring blocks as far as the batch size has grown by the time that each is asked for."""
    current: Block | None = None
    for block in blocks:
        if current is not None and current.has_room_for(block, batch_size_for(current)):
            current.absorb(block)
            continue
        if current is not None:
            yield current
        current = Block()  # a copy, since the plan would otherwise hold each key twice
        current.absorb(block)
    if current is not None:
        yield current


def _units(requests: Mapping[str, Request]) -> list[Block]:
    """The smallest blocks: requests that ask about the same image are together."""
    units: list[Block] = []
    by_image: dict[str, Block] = {}
    for key in sorted(requests, key=lambda key: -length_of(requests[key])):
        request = requests[key]
        images = [media.key for media in own_media(request)]
        unit = _unit_to_join(images, by_image)
        if unit is None:
            units.append(unit := Block())
        for image in images:
            by_image[image] = unit
        for media in media_in(request):
            unit.hold(media)
        unit.keys_by_shape[shape_of(request)].append(key)
        unit.cost += _REQUEST_COST + length_of(request)
    return units


def _unit_to_join(images: Sequence[str], by_image: Mapping[str, Block]) -> Block | None:
    for image in images:
        unit = by_image.get(image)
        if unit is not None and (unit.frames < _MOST_LINKED_FRAMES or unit.images.keys() >= {*images}):
            return unit
    return None


def share_of(blocks: Sequence[Block], rank: int, ranks: int) -> list[Block]:
    """The blocks of one process.

    Each block goes to the process with the least work so far. A share may be empty.
    """
    loads = [(0, each) for each in range(ranks)]
    share = []
    for block in blocks:
        load, least_loaded = loads[0]
        heapq.heapreplace(loads, (load + block.cost, least_loaded))
        if least_loaded == rank:
            share.append(block)
    return share
