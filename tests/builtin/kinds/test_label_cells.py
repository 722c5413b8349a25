"""Class labels as people, pandas and Excel write them."""

import pytest

from support.fakes import embedding
from support.files import write
from support.tables import table, task
from vl_tasks import UsageError, evaluate, score


def labelled(labels, **keys):
    file = write("rows.csv", table([["image", "label"], *(["a.png", label] for label in labels)]))
    return task(file, "classification", **keys)


def test_spellings_of_one_label_are_one_class(caplog):
    spec = labelled(["ice cream", "Ice Cream", "ice_cream", "ice-cream", "ice  cream", "café", "cafe\u0301"])
    assert [line["target"] for line in evaluate("random", spec)["samples"]["t"]] == [0] * 5 + [1] * 2
    assert "taken for one class" in caplog.text


@pytest.mark.parametrize("labels", [["1.0", "2.0"], ["-1", "+1"], ["0,5", "1,5"], ["1e0", "2"]])
def test_labels_that_are_any_numbers_are_no_names(labels):
    with pytest.raises(UsageError, match="only numbers"):
        evaluate("random", labelled(labels))


@pytest.mark.parametrize("classes", [["ant", "bee"], {"0": "ant", "1": "bee"}])
def test_a_float_label_is_its_whole_number(classes):
    lines = evaluate("random", labelled(["1.0", "0.0"], classes=classes))["samples"]["t"]
    assert [line["details"]["true_class_name"] for line in lines] == ["bee", "ant"]


@pytest.mark.parametrize(("labels", "warns"), [(["1", "2"], True), (["0", "1"], False)])
def test_outputs_that_could_be_labels_are_pointed_out(caplog, labels, warns):
    score(labelled(labels), write("p.csv", "id,output\n0,1\n1,1\n"))
    assert ("positions from 0" in caplog.text) == warns


def test_zero_shot_is_refused_for_a_model_without_text():
    model = embedding(lambda _: [1.0, 0.0])
    model.takes_text = False
    with pytest.raises(UsageError, match="linear_probe"):
        evaluate(model, labelled(["ant", "bee"]))
    assert model.loads == 0
