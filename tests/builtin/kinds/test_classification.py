"""Zero-shot classification, whose classes are kept by index, and parity with CLIP_benchmark."""

import numpy
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from support import fakes, sources
from support.files import image_bytes, write, write_task
from vl_tasks import UsageError, evaluate, score


def rows(labels):
    return [{"image": f"{n}.png", "label": label} for n, label in enumerate(labels)]


def test_a_folder_of_class_folders_takes_five_lines():
    for width, name in enumerate(["sea_lion/a.png", "cat/b.png", "cat/deeper/c.png"], 1):
        write(f"photos/{name}", image_bytes(size=(width, 4)))
    task = write("t.yaml", "task: t\nkind: classification\ndataset:\n  path: photos\ntemplates: ['a {c}!']\n")
    vectors = {"a sea lion!": [1, 0], "a cat!": [0, 1], 1: [1, 0.1], 2: [0.1, 1], 3: [1, 0.2]}
    model = fakes.embedding(lambda item: vectors[item.image.width if item.image else item.text])
    scores = evaluate(model, task)["results"]["t"]
    assert [scores[f"{name},none"] for name in ("top1", "top5", "mean_per_class")] == [2 / 3, None, 0.75]
    assert evaluate(model, task, limit=1)["facts"]["t"]["classes"] == 2


def test_repeated_names_stay_separate_classes_and_the_lowest_index_wins():
    vector = numpy.random.default_rng(0).normal(size=333)
    model = fakes.embedding(lambda item: -vector if item.text == "a" else vector)
    results = evaluate(
        model, write_task("t", "classification", rows([1, 2]), classes=["a", "b", "b"], templates="{c}")
    )
    assert [line["prediction"] for line in results["samples"]["t"]] == [[1, 2, 0]] * 2
    assert (results["results"]["t"]["top1,none"], results["counts"]["t"]["ties"]) == (0.5, 2)


def test_each_prompt_is_normalised_before_the_mean():
    vectors = {"x a": [100, 0], "y a": [0, 1], "x b": [1, 0.3], "y b": [1, 0.3], None: [1, 1]}
    task = write_task("t", "classification", rows([0]), classes=["a", "b"], templates=["x {c}", "y {}"])
    [line] = evaluate(fakes.embedding(lambda item: vectors[item.text]), task)["samples"]["t"]
    assert line["output"]["scores"][0] == pytest.approx(1)


def test_a_sample_is_asked_with_the_templates_of_the_first_row():
    given = rows([0, 1] * 5)
    given[0]["templates"] = ["a drawn {c}"]
    task = write_task("t", "classification", given, classes=["a", "b"])
    for seed in range(3):
        assert evaluate("random", task, sample=2, seed=seed)["facts"]["t"]["templates"] == ["a drawn {c}"]


def test_rows_with_templates_of_their_own_are_refused():
    given = [row | {"templates": [f"{number} {{c}}"]} for number, row in enumerate(rows([0, 1]))]
    with pytest.raises(UsageError, match=r"row 2.*its templates are not those of the first row"):
        evaluate("random", write_task("t", "classification", given, classes=["a", "b"]))


@pytest.mark.parametrize(
    ("labels", "keys", "targets"),
    [
        (["10", "2"], {"classes": list("abcdefghijk")}, [10, 2]),
        (["no", "on"], {"classes": ["on", "no"]}, [1, 0]),
        (["n02", "n01"], {"classes": {"n02": "cat", "n01": "dog"}}, [0, 1]),
        ([1, 0], {"classes": ["1", "0"]}, [1, 0]),
    ],
)
def test_labels_find_their_class(labels, keys, targets):
    lines = evaluate("random", write_task("t", "classification", rows(labels), **keys))["samples"]["t"]
    assert [line["target"] for line in lines] == targets


@pytest.mark.parametrize(
    ("given", "keys", "phrase"),
    [
        (rows([0, 1, 2]), {"classes": ["a", "b"]}, r"row 3 .*the label 2 is none of the 2 classes"),
        (rows(["cat", "dgo"]), {"classes": ["cat", "dog"]}, "Did you mean 'dog'"),
        (rows(["b"]), {"classes": ["a", "b", "b"]}, "label by index"),
        (rows([0, 1]), {}, "only numbers"),
        (
            [rows([0])[0] | {"classes": ["a", "b", "c"]}],
            {"classes": ["a", "b"]},
            "2 names, but the dataset has 3",
        ),
        (
            [
                row | {"classes": names}
                for row, names in zip(rows([0, 0]), [["a", "b"], ["b", "a"]], strict=True)
            ],
            {},
            "row 2 .*list of classes",
        ),
        (rows(["a", "b"]), {"templates": ["a photo"]}, r"needs \{c\}"),
    ],
)
def test_classes_that_do_not_fit_the_labels_are_refused_even_with_a_limit(given, keys, phrase):
    with pytest.raises(UsageError, match=phrase):
        evaluate("random", write_task("t", "classification", given, **keys), limit=1)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_mean_per_class_equals_scikit_learns():
    labels = numpy.random.default_rng(0).choice(5, 80, p=[0.5, 0.3, 0.1, 0.1, 0]).tolist()
    task = write_task("t", "classification", rows(labels), classes=list("abcdef"))
    results = evaluate("random", task, output_path="out")
    guesses = [line["prediction"][0] for line in results["samples"]["t"]]
    assert results["results"]["t"]["mean_per_class,none"] == pytest.approx(
        balanced_accuracy_score(labels, guesses)
    )
    assert score(task, "out")["results"] == results["results"]


@pytest.mark.slow
@pytest.mark.parametrize("classes", [None, ("cat", "dog", "hot dog", "car", "tree", "sea", "red fox")])
def test_recalls_and_accuracies_equal_clip_benchmarks(checkpoint, monkeypatch, classes):
    import open_clip
    from clip_benchmark.datasets.builder import build_dataset
    from clip_benchmark.metrics import zeroshot_classification, zeroshot_retrieval

    for name, content in sources.clip_benchmark_files(60, classes).items():
        write(f"set/{name}", content)
    name = f"local-dir:{checkpoint('open_clip')}"
    base = "_clip_benchmark" if classes else "_clip_benchmark_retrieval"
    ours = evaluate(
        f"open_clip:{name}", write("t.yaml", f"include: {base}\ntask: t\ndataset: {{path: set}}\n")
    )

    (model, _, transform), tokenizer = (
        open_clip.create_model_and_transforms(name),
        open_clip.get_tokenizer(name),
    )
    kind = "zeroshot_classification" if classes else "zeroshot_retrieval"
    data = build_dataset("wds/set", root="set", transform=transform, split="test", task=kind)
    # It calls float() on an array of one element, which NumPy no longer allows.
    monkeypatch.setattr(zeroshot_classification, "float", lambda array: array.item(), raising=False)
    loader = torch.utils.data.DataLoader(data.batched(16), batch_size=None)
    if classes:
        theirs = zeroshot_classification.evaluate(
            model.eval(), loader, tokenizer, data.classes, data.templates, "cpu", amp=False
        )
        names = {"top1": "acc1", "top5": "acc5", "mean_per_class": "mean_per_class_recall"}
    else:
        theirs = zeroshot_retrieval.evaluate(
            model.eval(), loader, tokenizer, "cpu", amp=False, recall_k_list=[1, 5, 10]
        )
        names = {
            f"{a}_recall@{k}": f"{b}_retrieval_recall@{k}"
            for a, b in (("t2i", "image"), ("i2t", "text"))
            for k in (1, 5, 10)
        }
    assert {name: ours["results"]["t"][f"{name},none"] for name in names} == pytest.approx(
        {name: theirs[other] for name, other in names.items()}, abs=1e-7
    )
    assert 0 < max(theirs.values()) < 1
