"""Chooses the copy of the model that gets a request, so that each image is encoded by one GPU."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

REQUESTS_FOR_EACH = 64
_MOST_AHEAD = REQUESTS_FOR_EACH // 2
_IMAGES_KEPT = 4096


class Replicas:
    """The data-parallel copies of one server. vLLM itself deals requests out in turn, and the copies share no cache.

    An image goes to the copy with the fewest requests under way, and its later requests follow it. It moves on once
    that copy is far busier than another, so that one image with very many requests still uses all GPUs.
    """

    def __init__(self, count: int) -> None:
        self._under_way = [0] * count
        self._rank_of_image: OrderedDict[str, int] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def headers_for(self, image_key: str | None) -> Iterator[dict[str, str]]:
        """The headers of a request, which counts as under way until the block ends."""
        if len(self._under_way) == 1 or image_key is None:
            yield {}
            return
        with self._lock:
            rank = self._choose(image_key)
            self._under_way[rank] += 1
        try:
            yield {"X-data-parallel-rank": str(rank)}
        finally:
            with self._lock:
                self._under_way[rank] -= 1

    def _choose(self, image_key: str) -> int:
        fewest = min(self._under_way)
        rank = self._rank_of_image.pop(image_key, None)
        if rank is None or self._under_way[rank] - fewest >= _MOST_AHEAD:
            rank = self._under_way.index(fewest)
        self._rank_of_image[image_key] = rank
        if len(self._rank_of_image) > _IMAGES_KEPT:
            self._rank_of_image.popitem(last=False)
        return rank
