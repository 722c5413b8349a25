"""A metric, and the forms of its result that get exact intervals."""

from vl_tasks._interfaces.metric import Metric
from vl_tasks._types.arrays import numbered, unit_rows
from vl_tasks._types.statistics import Cases, ClassMeans, PartMeans, Statistic, WithRows

__all__ = ["Cases", "ClassMeans", "Metric", "PartMeans", "Statistic", "WithRows", "numbered", "unit_rows"]
