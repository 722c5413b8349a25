import vl_tasks
from vl_tasks.testing import check_kind, check_model


def test_the_model_and_the_kind_conform():
    check_model("colour_finder")
    check_kind("spotting", "example_spotting")


def test_it_finds_the_shapes(tmp_path):
    results = vl_tasks.evaluate("colour_finder", "example_pointing", cache_dir=tmp_path)
    assert results["results"]["example_pointing"]["pointing_accuracy,none"] == 1
