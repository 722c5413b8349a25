"""ScienceQA, MMStar and MMBench give their published figures on real models' recorded answers."""

import gzip

import pytest

from support.files import write, write_yaml


@pytest.fixture
def recorded(shared, cli):
    def score(task, name, *flags):
        write("rows.jsonl", gzip.decompress((shared / f"data/recorded/{name}.jsonl.gz").read_bytes()))
        dataset = {"path": "rows.jsonl", "name": None, "split": None, "rows": None}
        own = write_yaml("own", include=task, task="own", dataset=dataset)
        return cli(f"score --tasks {own} --predictions rows.jsonl", *flags).results()

    return score


def test_scienceqa_gives_the_figure_of_llava(recorded):
    results = recorded("scienceqa", "scienceqa.llava-1.5-13b")
    assert results["results"]["own"]["accuracy,none"] == pytest.approx(1445 / 2017)


def test_mmstar_gives_the_official_figure_of_each_category(recorded):
    results = recorded("mmstar", "mmstar.llava-next-34b")
    assert results["results"]["own"]["accuracy,none"] == pytest.approx(781 / 1500)
    assert {
        name: round(250 * each["accuracy,none"])
        for name, each in results["slices"]["own"]["category"].items()
    } == {
        "coarse perception": 164,
        "fine-grained perception": 130,
        "instance reasoning": 156,
        "logical reasoning": 115,
        "math": 133,
        "science & technology": 83,
    }


def test_mmstar_can_give_the_mean_that_lmms_eval_reports(recorded):
    arguments = "columns.category=l2_category,metrics=mean_category_accuracy,parser=lmms_eval"
    results = recorded("mmstar", "mmstar.llava-next-34b", "--task_args", arguments)
    assert results["results"]["own"]["mean_category_accuracy,none"] == pytest.approx(0.5272, abs=5e-5)


def test_mmbench_counts_questions_that_are_right_in_every_rotation(recorded):
    figures = recorded("mmbench_dev", "mmbench.llava-1.5-13b")["results"]["own"]
    names = ("accuracy", "first_rotation_accuracy", "rotation_accuracy")
    assert [figures[f"{name},none"] for name in names] == pytest.approx([796 / 1176, 887 / 1176, 3346 / 4377])
