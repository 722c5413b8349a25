"""For a plugin that sends scores to an experiment tracker."""

from vl_tasks._interfaces.tracker import Scores, Tracker
from vl_tasks._run.tracking import score_values

__all__ = ["Scores", "Tracker", "score_values"]
