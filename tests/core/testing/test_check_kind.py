"""`check_kind` passes the built-in kinds, and names each broken promise of another."""

import pytest

from support.every_kind import write_tasks
from support.files import write_task
from support.own_kind import BestOption, Plugin
from vl_tasks import UsageError
from vl_tasks._registry import Registry
from vl_tasks.kind import Answer, Prediction
from vl_tasks.testing import check_kind

WITH_A_SKELETON = [name for name, kind in Registry().built_in_kinds.items() if kind.task_skeleton()]


@pytest.mark.slow
@pytest.mark.parametrize("kind", WITH_A_SKELETON)
def test_each_built_in_kind_conforms(kind):
    check_kind(kind)


@pytest.mark.slow
def test_the_built_in_kinds_without_a_skeleton_conform_on_a_task():
    write_tasks()
    for kind in ("semantic_segmentation", "linear_probe"):
        check_kind(kind, f"{kind}.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fine_tuned_classification", "fine_tuned_retrieval"])
def test_a_kind_that_fine_tunes_is_checked_with_a_given_model(kind, checkpoint):
    is_retrieval = kind == "fine_tuned_retrieval"
    rows = [{"image": f"{n}.png", "label": "ab"[n % 2], "captions": [f"thing {n}"]} for n in range(4)]
    recipe = {"steps": 1, "batch_size": 4} | ({} if is_retrieval else {"head_steps": 1})
    write_task("training", kind, [row | {"image": f"t{row['image']}"} for row in rows])
    task = write_task("tuned", kind, rows, train={"dataset": "training.jsonl"}, recipe=recipe)
    with pytest.raises(UsageError, match="Pass a model"):
        check_kind(kind, task)
    check_kind(kind, task, model=f"hf:{checkpoint('clip')}")


def test_a_third_partys_kind_conforms_without_the_built_in_plugin(monkeypatch):
    monkeypatch.setenv("VL_HARNESS_NO_BUILTINS", "1")
    check_kind("best_option", plugins=[Plugin()])
    with pytest.raises(UsageError, match="unknown kind 'vqa'"):
        check_kind("vqa")


def test_a_task_of_another_kind_is_refused():
    with pytest.raises(UsageError, match="not one task of the kind vqa"):
        check_kind("vqa", "demo_grounding")


class KeepsASet(BestOption):
    def target(self, sample, answer):
        return set(sample["options"])


class RemembersItsScores(BestOption):
    rows_are_independent = False
    has_run = False

    def infer(self, samples, setup):
        self.has_run = True
        return super().infer(samples, setup)

    def predict(self, sample, answer, parse):
        return Prediction(sample["options"][0 if self.has_run else 1])


class CentresItsScores(BestOption):
    def infer(self, samples, setup):
        answers = yield from super().infer(samples, setup)
        highest = max(max(answer.output) for answer in answers)
        return [Answer([value - highest for value in answer.output]) for answer in answers]


class RewardsFailure(BestOption):
    def prediction_on_failure(self, sample):
        return sample["options"][0]


class ShowsBareMedia(BestOption):
    def report_pictures(self, sample, line):
        return sample.media


class AsksTwice(BestOption):
    def infer(self, samples, setup):
        yield self.requests_for(samples[0])
        return (yield from super().infer(samples, setup))


class NegatesItsScores(BestOption):
    def infer(self, samples, setup):
        answers = yield from super().infer(samples, setup)
        return [Answer([-value for value in answer.output]) for answer in answers]


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Plugin(KeepsASet), "its target is not JSON data"),
        (Plugin(RemembersItsScores), "The saved samples score"),
        (Plugin(CentresItsScores), "rows_are_independent is true, but"),
        (Plugin(compute=lambda rows, _: [1 / len(rows)] * len(rows)), "depends on the others"),
        (Plugin(RewardsFailure), "picked finds prediction_on_failure"),
        (Plugin(ShowsBareMedia), "report_pictures has to give Pictures"),
        (Plugin(AsksTwice), "infer has 2 rounds"),
        (Plugin(NegatesItsScores), "export_refusal is None, but the bare output"),
    ],
)
def test_a_broken_promise_is_named(plugin, message, monkeypatch):
    monkeypatch.setenv("VL_HARNESS_NO_BUILTINS", "1")
    with pytest.raises(AssertionError, match=message):
        check_kind("best_option", plugins=[plugin])
