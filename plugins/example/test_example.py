import vl_tasks
from vl_tasks.testing import check_model


def test_the_model_conforms():
    check_model("colour_finder")


def test_it_finds_the_shapes(tmp_path):
    results = vl_tasks.evaluate("colour_finder", "example_pointing", cache_dir=tmp_path)
    assert results["results"]["example_pointing"]["pointing_accuracy,none"] == 1
