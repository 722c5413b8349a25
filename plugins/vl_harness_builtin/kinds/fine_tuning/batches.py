"""Each training step's examples. They depend on the seed and the step alone, so a run can resume anywhere."""

from __future__ import annotations

import math
import random
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from PIL.Image import Image, Transpose

from vl_harness_builtin.kinds.fine_tuning.recipes import Recipe, TrainingPair
from vl_tasks.errors import HarnessError
from vl_tasks.kind import ProcessGroup

Example = tuple[Image, str | int]
"""An augmented image with one caption, or with its class."""


class Batches:
    """The batches of a training, and this process's share of each."""

    def __init__(
        self, training_pairs: Sequence[TrainingPair], recipe: Recipe, seed: int, processes: ProcessGroup
    ) -> None:
        self.training_pairs, self.recipe, self.seed, self.processes = training_pairs, recipe, seed, processes
        self.size = min(recipe.batch_size, len(training_pairs))
        self._order: tuple[int, list[int]] = -1, []

    def own_shares(self, steps: range) -> Generator[list[Example], None, None]:
        """This process's part of each step's batch, decoded one step ahead."""
        pool = ThreadPoolExecutor(8)
        try:
            upcoming = self._submit(pool, steps.start) if steps else []
            for step in steps:
                current = upcoming
                upcoming = self._submit(pool, step + 1) if step + 1 in steps else []
                yield [future.result() for future in current]
        finally:
            pool.shutdown(cancel_futures=True)

    def _submit(self, pool: ThreadPoolExecutor, step: int) -> list[Future[Example]]:
        # The rows left over at the end of an epoch are dropped, so that no batch holds a row twice.
        epoch, position = divmod(step, len(self.training_pairs) // self.size)
        if self._order[0] != epoch:
            count = len(self.training_pairs)
            self._order = epoch, random.Random(f"{self.seed}:{epoch}").sample(range(count), count)
        rows = self._order[1][position * self.size : (position + 1) * self.size]
        rank, count = self.processes.rank, self.processes.size
        first, last = self.size * rank // count, self.size * (rank + 1) // count
        return [pool.submit(self._example, step, row) for row in rows[first:last]]

    def _example(self, step: int, row: int) -> Example:
        rng, (media, answer) = random.Random(f"{self.seed}:{step}:{row}"), self.training_pairs[row]
        image = media.load()
        if media.has_changed():  # the tuned model is stored under the hashes of its training images
            raise HarnessError(
                f"The training image {media.path} changed during the run. Run the command again."
            )
        if self.recipe.min_crop < 1:
            area = rng.uniform(self.recipe.min_crop, 1)
            stretch = math.exp(rng.uniform(-1, 1) * math.log(4 / 3))
            width = max(1, round(image.width * min(1, math.sqrt(area * stretch))))
            height = max(1, round(image.height * min(1, math.sqrt(area / stretch))))
            left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
            image = image.crop((left, top, left + width, top + height))
        if self.recipe.flip and rng.random() < 0.5:
            image = image.transpose(Transpose.FLIP_LEFT_RIGHT)
        return image, rng.choice(answer) if isinstance(answer, list) else answer[0]
