"""ODinW-13, from an empty cache and with each family's way of asking."""

import json

import pytest

from support import fakes
from support.files import image_bytes, write
from support.hub import Hub, files_of_configs
from support.question_sets import parquet
from vl_tasks import Region, evaluate

# By task: the source's name for the set, and some of its categories.
SETS = {
    "aerial_maritime_drone": ("AerialMaritimeDrone", ["boat", "car"]),
    "aquarium": ("Aquarium", ["fish", "jellyfish"]),
    "cottontail_rabbits": ("CottontailRabbits", ["Cottontail-Rabbit"]),
    "ego_hands": ("EgoHands", ["hand"]),
    "north_america_mushrooms": ("NorthAmericaMushrooms", ["CoW", "chanterelle"]),
    "packages": ("Packages", ["package"]),
    "pascal_voc": ("PascalVOC", ["aeroplane", "bicycle", "bird", "boat"]),
    "pistols": ("pistols", ["pistol"]),
    "pothole": ("pothole", ["pothole"]),
    "raccoon": ("Raccoon", ["raccoon"]),
    "shellfish": ("ShellfishOpenImages", ["Crab", "Lobster"]),
    "thermal_dogs_and_people": ("thermalDogsAndPeople", ["dog", "person"]),
    "vehicles": ("VehiclesOpenImages", ["Ambulance", "Bus"]),
}
FIRST, OTHER = [20.0, 20.0, 100.0, 80.0], [120.0, 10.0, 180.0, 50.0]


def upstream_files():
    """Each set has an image with an object of each category, and then an image with none."""
    rows = []
    for name, categories in SETS.values():
        boxes = [FIRST] + [OTHER] * (len(categories) - 1)
        for own, labels in ((boxes, categories), ([], [])):
            image = {"bytes": image_bytes(len(rows)), "path": None}
            rows.append(
                {
                    "image": image,
                    "dataset_name": name,
                    "categories": categories,
                    "bboxes": own,
                    "labels": labels,
                }
            )
    return files_of_configs({("default", "test"): parquet(rows)})


@pytest.mark.slow
def test_it_runs_from_an_empty_cache(child, tmp_path):
    hub = Hub()
    hub.put_dataset("kcz358/ODinW-13", "a" * 40, upstream_files())
    try:
        outcome = child(
            "--tasks odinw13 --model random --task_args metrics=ap",
            **hub.environment,
            HF_HOME=str(tmp_path / "home"),
            HF_HUB_OFFLINE="0",
        )
        results = outcome.results()
    finally:
        hub.close()
    assert hub.foreign == []
    assert results["n-samples"]["odinw13"]["effective"] == 26
    for task, (_, categories) in SETS.items():
        assert list(results["slices"][f"odinw13_{task}"]["category"]) == categories


def detector():
    return fakes.Recording(
        lambda item: [Region(label=item.settings["labels"][0], score=1, box=FIRST)], "detect"
    )


def writer(dialect, answer):
    model = fakes.saying(lambda item: answer(item.prompt))
    model.dialect = dialect
    return model


def florence2():
    def answer(prompt):
        assert prompt.startswith("<OPEN_VOCABULARY_DETECTION>")
        return "</s><s>thing<loc_100><loc_200><loc_499><loc_799></s>"

    return writer("florence2", answer)


def qwen3():
    def answer(prompt):
        first = prompt.split("'")[1].split(", ")[0]
        return f"```json\n{json.dumps([{'bbox_2d': [100, 200, 500, 800], 'label': first.lower()}])}\n```"

    return writer("qwen3_vl", answer)


def ap_of(model, task):
    for name, content in upstream_files().items():
        write(f"data/kcz358/ODinW-13/{name}", content)
    results = evaluate(model, task, data_dir="data", task_args={"metrics": ["ap"]})["results"]
    return {name: own["ap,none"] for name, own in results.items()}


@pytest.mark.slow
def test_the_score_is_the_plain_mean_of_the_sets():
    """The model finds the object of the first category, and no other."""
    expected = {f"odinw13_{task}": 1 / len(categories) for task, (_, categories) in SETS.items()}
    assert ap_of(detector(), "odinw13") == pytest.approx(expected | {"odinw13": sum(expected.values()) / 13})


@pytest.mark.slow
@pytest.mark.parametrize("model", [florence2, qwen3])
def test_a_model_that_writes_is_asked_in_its_own_way(model):
    assert ap_of(model(), "odinw13_pascal_voc") == {"odinw13_pascal_voc": pytest.approx(1 / 4)}
