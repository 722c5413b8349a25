"""The accuracy of points. A prediction of `None` hits nothing."""

from collections.abc import Sequence

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.pointing.targets import Point, Target, contains
from vl_tasks.metric import Metric


def hits(points: Sequence[Point | None], targets: Sequence[Target]) -> list[bool]:
    """Whether each point lies on its target."""
    pairs = zip(points, targets, strict=True)
    return [point is not None and contains(target, point) for point, target in pairs]


METRICS = [
    # Bound to the type alone, since a plugin's own kind `pointing` may have other predictions.
    Metric(
        name="accuracy",
        prediction_type="point",
        compute=hits,
        value_range=SHARE,
        rows_are_independent=True,
        description="points that lie in the true box, edges included, or in the true mask",
    )
]
