"""Linear probes against scikit-learn."""

import numpy
import pytest
from sklearn.linear_model import LogisticRegression

from support import fakes
from support.digits import DIGITS, TRAIN, digits_task
from support.files import image_bytes, write, write_yaml
from vl_tasks import UsageError, evaluate


def pixels_model():
    return fakes.embedding(lambda item: numpy.asarray(item.image)[..., 0].ravel(), identity={})


@pytest.mark.slow
def test_the_probe_agrees_with_scikit_learn_on_real_digits():
    results = evaluate(pixels_model(), digits_task("linear_probe"))
    facts, features = (
        results["facts"]["linear_probe"],
        DIGITS.data / numpy.linalg.norm(DIGITS.data, axis=1, keepdims=True),
    )
    reference = LogisticRegression(C=facts["inverse_regularization"], max_iter=5000, tol=1e-8)
    guesses = reference.fit(features[:TRAIN], DIGITS.target[:TRAIN]).predict(features[TRAIN:])
    ours, theirs = results["results"]["linear_probe"]["top1,none"], (guesses == DIGITS.target[TRAIN:]).mean()
    print("probe", ours, theirs, facts)
    assert ours == pytest.approx(theirs, abs=0.01)
    assert (guesses == [line["prediction"][0] for line in results["samples"]["linear_probe"]]).mean() > 0.99
    assert (facts["training_rows"], ours > 0.9) == (TRAIN, True)


@pytest.mark.slow
def test_the_regularisation_does_not_depend_on_the_test_labels_and_embeddings_are_cached():
    first = evaluate(pixels_model(), digits_task("linear_probe"))
    model = pixels_model()
    second = evaluate(model, digits_task("linear_probe", test_labels=DIGITS.target[TRAIN:][::-1]))
    assert second["facts"] == first["facts"]
    assert second["results"]["linear_probe"]["top1,none"] < 0.3
    assert model.loads == 0


@pytest.mark.slow
def test_a_few_shot_probe_embeds_only_its_shots_and_follows_the_seed():
    task, model = digits_task("linear_probe", shots=2), pixels_model()
    first, again, other = (evaluate(model, task, seed=seed, no_cache=True) for seed in (0, 0, 1))
    assert first["samples"] == again["samples"] != other["samples"]
    assert [first["facts"]["linear_probe"][name] for name in ("training_rows", "held_out_rows")] == [20, 200]
    assert first["requests"]["linear_probe"]["computed"] == 220 + 597
    assert 0.55 < first["results"]["linear_probe"]["top1,none"] < 0.9


@pytest.mark.slow
def test_test_images_are_never_trained_on(caplog):
    task = digits_task("linear_probe", inverse_regularization=[10])
    with pytest.raises(UsageError, match="all of its images are among those to be scored"):
        evaluate(pixels_model(), task, task_args={"train.dataset.filter": "split == 'test'"})
    results = evaluate(pixels_model(), task, task_args={"train.dataset.filter": "true"})
    assert results["facts"]["linear_probe"]["training_rows"] == TRAIN
    assert "597 training images are also test images" in caplog.text


def test_split_folders_and_missing_training_rows_make_a_result_partial():
    for n, name in enumerate(
        f"{split}/{label}/{k}.png" for split in ("train", "test") for label in "ab" for k in range(5)
    ):
        write(f"photos/{name}", image_bytes(n))
    keys = {"task": "t", "kind": "linear_probe", "dataset": {"path": "photos", "split": "test"}}
    whole, short = (
        evaluate("random", write_yaml("t", **keys, train={"dataset": {"split": "train", "rows": rows}}))
        for rows in (10, 11)
    )
    assert (whole["partial"]["t"], short["partial"]["t"]) == (False, True)
