"""Orders requests into batches, and shares the batches out among processes."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vl_tasks._data.media import Media
from vl_tasks._data.video import Clip
from vl_tasks._engine.requests import Request, length_of, shape_of

# What a vision pass costs, counted in characters of text. Only the balance between processes rests on it.
_IMAGE_COST = 500
_REQUEST_COST = 50
# A block of videos holds at most this many frames for each place in a batch, or else a single video.
_FRAMES_PER_PLACE = 4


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
        self.images |= other.images
        self.frames += other.frames
        self.cost += other.cost


def plan_blocks(requests: Mapping[str, Request], batch_size: int) -> list[Block]:
    """Longest first, so that padding is small and a shortage of memory shows at once.

    A block has one batch of each shape, unless a single image has more requests than fit in one.
    """
    units: dict[str, Block] = defaultdict(Block)
    for key in sorted(requests, key=lambda key: -length_of(requests[key])):
        request = requests[key]
        unit = units[request.media.key if request.media else key]
        unit.keys_by_shape[shape_of(request)].append(key)
        unit.cost += _REQUEST_COST + length_of(request)
        if request.media and not unit.images:
            unit.images[request.media.key] = request.media
            unit.frames = request.video.frames if request.video else 1
            unit.cost += _IMAGE_COST * unit.frames

    blocks: list[Block] = []
    for unit in sorted(units.values(), key=lambda unit: sorted(unit.keys_by_shape)):
        if blocks and blocks[-1].has_room_for(unit, batch_size):
            blocks[-1].absorb(unit)
        else:
            blocks.append(unit)
    return blocks


def share_of(blocks: Sequence[Block], rank: int, ranks: int) -> list[Block]:
    """Each block goes to the process with the least work so far. A share may be empty."""
    loads = [(0, each) for each in range(ranks)]
    share = []
    for block in blocks:
        load, least_loaded = loads[0]
        heapq.heapreplace(loads, (load + block.cost, least_loaded))
        if least_loaded == rank:
            share.append(block)
    return share
