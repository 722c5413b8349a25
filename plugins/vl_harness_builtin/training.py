"""`SuiteCallback`, which evaluates the model of a transformers `Trainer`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from transformers import PreTrainedConfig, TrainerCallback

from vl_tasks.errors import UsageError
from vl_tasks.tools import unwrapped
from vl_tasks.tracker import score_values

if TYPE_CHECKING:
    from torch.nn import Module
    from transformers import Trainer, TrainerControl, TrainerState, TrainingArguments

    from vl_tasks import Suite

__all__ = ["SuiteCallback"]


class SuiteCallback(TrainerCallback):
    """Runs a `Suite` at each of the Trainer's evaluations, on all of its processes.

    The scores join the evaluation's metrics as `eval_TASK/METRIC`, so `metric_for_best_model` can name one. They go
    to the suite's trackers, and with `trainer` also to all that it reports to. `every_steps` is for a Trainer that
    has no evaluations of its own. The processor is the suite's, or else the Trainer's `processing_class`.
    """

    def __init__(
        self, suite: Suite, trainer: Trainer | None = None, *, every_steps: int | None = None
    ) -> None:
        if every_steps is not None and not (isinstance(every_steps, int) and every_steps > 0):
            raise UsageError(f"every_steps: expected a positive whole number, not {every_steps!r}.")
        self.suite, self._trainer, self._every_steps = suite, trainer, every_steps
        self._is_training = False
        self._latest: tuple[tuple[int, int], dict[str, float]] | None = None
        """Scores, and the state of the training that they are for."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **objects: Any
    ) -> None:
        """A fault shows now, and not hours later at the first evaluation."""
        if args.eval_strategy == "no" and not (self._every_steps or args.eval_on_start):
            raise UsageError(
                "SuiteCallback would never run, since eval_strategy is 'no'. Set that, or give it every_steps."
            )
        self.suite.prepare(objects["model"], model_args=self._model_args(**objects), all_ranks=True)
        self._is_training, self._latest = True, None

    def on_train_end(self, *_: object, **__: object) -> None:
        self._is_training, self._latest = False, None

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **objects: Any
    ) -> None:
        if not self._every_steps:
            return
        if state.global_step % self._every_steps == 0 or state.global_step >= state.max_steps:
            should_log = control.should_log
            self._scores(state, **objects)
            control.should_log = should_log  # which logging clears, though this step's loss is still to come

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        metrics: dict[str, float],
        **objects: Any,
    ) -> None:
        metrics.update(self._scores(state, **objects))

    def _scores(self, state: TrainerState, model: Module, **objects: Any) -> dict[str, float]:
        """A Trainer with several evaluation sets asks once for each, and the suite runs for the first."""
        now = state.global_step, sum(parameter._version for parameter in model.parameters())
        if self._is_training and self._latest and self._latest[0] == now:
            return self._latest[1]
        model_args = self._model_args(model, **objects)
        results = self.suite.run(model, step=state.global_step, model_args=model_args, all_ranks=True)
        scores = {f"eval_{name}": value for name, value in score_values(results).items()}
        if self._trainer:
            self._trainer.log(dict(scores))
        else:
            state.log_history.append({**scores, "epoch": state.epoch, "step": state.global_step})
        self._latest = now, scores
        return scores

    def _model_args(self, model: Module, processing_class: object = None, **_: object) -> dict[str, object]:
        is_transformers = isinstance(getattr(unwrapped(model), "config", None), PreTrainedConfig)
        if is_transformers and processing_class is not None and "processor" not in self.suite.model_args:
            return {"processor": processing_class}
        return {}
