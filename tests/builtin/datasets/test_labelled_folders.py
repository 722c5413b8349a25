"""YOLO and Pascal VOC folders, as labelling tools export them and as people then edit them."""

import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from support import fakes
from support.files import image_bytes, write, write_yaml
from support.labelled_folders import voc_file, voc_object, yolo_line
from vl_harness_builtin.datasets.yolo import read_yolo
from vl_tasks import Region, UsageError, evaluate, score

SIZE = 200, 100
TRUTH = {
    "a": [("crate", [10, 20, 40, 60]), ("barrel", [120, 10, 60, 40])],
    "b": [("crate", [70, 50, 30, 40])],
}
NAMES = "crate\nbarrel\n"
TEXTS = {"a": "0 0.15 0.5 0.2 0.6\n1 0.75 0.3 0.3 0.4\n", "b": "0 0.425 0.7 0.15 0.4\n"}
XMLS = {
    stem: voc_file(f"{stem}.png", SIZE, [voc_object(*each) for each in own]) for stem, own in TRUTH.items()
}


def placed(images, labels, contents=TEXTS):
    suffix = "txt" if contents is TEXTS else "xml"
    files = {f"{images}/{stem}.png": image_bytes(stem) for stem in TRUTH}
    return files | {f"{labels}/{stem}.{suffix}": text for stem, text in contents.items()}


def decoy(images, labels):
    """Another split, with a namesake of one image."""
    xml = voc_file("a.png", SIZE, [voc_object("crate", [1, 1, 5, 5])])
    return {f"{images}/a.png": image_bytes(9), labels: xml if labels.endswith("xml") else "1 .5 .5 .1 .1"}


YOLO = placed("images", "labels") | {"classes.txt": NAMES}
VOC = placed("JPEGImages", "Annotations", XMLS)
LAYOUTS = {
    "ultralytics": (
        placed("images/val", "labels/val")
        | decoy("images/train", "labels/train/a.txt")
        | {
            "set.yaml": "path: ../datasets/set\ntrain: images/train\nval: images/val\ntest:\n"
            "names:\n  1: barrel\n  0: crate\ndownload: exit 1\n"
        },
        {"split": "val"},
    ),
    "roboflow": (
        placed("valid/images", "valid/labels")
        | decoy("train/images", "train/labels/a.txt")
        | {
            "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n\nnc: 2\n"
            "names: ['crate', 'barrel']\n\nroboflow:\n  version: 1\n",
            "README.roboflow.txt": "Exported.",
        },
        {"split": "valid"},
    ),
    "roboflow's download by its Python package": (
        {f"Yard-1/{name}": each for name, each in placed("valid/images", "valid/labels").items()}
        | {"Yard-1/data.yaml": "names:\n- crate\n- barrel\ntest: ../test/images\nval: Yard-1/valid/images\n"},
        {"path": "data/Yard-1", "split": "val"},
    ),
    "another machine's paths": (
        placed("test/images", "test/labels")
        | {"data.yaml": "test: D:\\sets\\test\\images\nnames: [crate, barrel]"},
        {},
    ),
    "the yaml itself": (
        placed("test/images", "test/labels") | {"data.yaml": "test: [test/images]\nnames: [crate, barrel]"},
        {"path": "data/data.yaml", "format": "yolo"},
    ),
    "cvat ultralytics": (
        placed("images/Test", "labels/Test")
        | {
            "data.yaml": "Test: Test.txt\nnames:\n  0: crate\n  1: barrel\npath: .\n",
            "Test.txt": "data/images/Test/a.png\ndata/images/Test/b.png\n",
        },
        {"split": "test"},
    ),
    "cvat yolo 1.1": (
        placed("obj_train_data", "obj_train_data")
        | {
            "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n",
            "obj.names": NAMES,
            "train.txt": "data/obj_train_data/a.png\ndata/obj_train_data/b.png\n",
        },
        {},
    ),
    "roboflow darknet": (
        placed("test", "test")
        | decoy("train", "train/a.txt")
        | {"test/_darknet.labels": NAMES, "train/_darknet.labels": NAMES},
        {"split": "test"},
    ),
    "label studio yolo": (YOLO | {"notes.json": "{}"}, {}),
    "labelimg yolo": (placed(".", ".") | {"classes.txt": NAMES}, {}),
    "classes as an option": (
        placed("Images", "Labels"),
        {"format": "yolo", "options": {"classes": NAMES.split()}},
    ),
    "label studio voc": (placed("images", "Annotations", XMLS), {}),
    "labelimg voc": (placed(".", ".", XMLS) | {"__MACOSX/a.xml": "\0", "._a.xml": "\0"}, {}),
    "roboflow voc": (placed("valid", "valid", XMLS) | decoy("train", "train/a.xml"), {"split": "val"}),
    "voc devkit": (
        VOC
        | {
            "JPEGImages/c.png": image_bytes(),
            "Annotations/c.xml": XMLS["a"],
            "SegmentationClass/a.png": image_bytes(),
            "ImageSets/Main/train.txt": "c\n",
            "ImageSets/Main/val.txt": "a\r\nb\r\n\r\n",
            "ImageSets/Main/crate_val.txt": "a  1\nb  1\n",
        },
        {"split": "val"},
    ),
    "cvat voc": (
        placed("JPEGImages/day 1", "Annotations/day 1", XMLS)
        | {
            "ImageSets/Main/default.txt": "day 1/a\nday 1/b\n",
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncrate:1,2,3::\nbarrel:4,5,6::\n",
        },
        {},
    ),
}


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr("vl_tasks._stats.estimates.RESAMPLES", 2)


def task(files, dataset=(), **keys):
    for name, content in files.items():
        if content is not None:
            write(f"data/{name}", content)
    return write_yaml(
        "t", task="t", kind="detection", dataset={"path": "data", **dict(dataset)}, metrics=["ap"], **keys
    )


def objects_of(path, **flags):
    """By the stem of each image, its objects as names and x, y, width and height."""
    results = evaluate("random", path, **flags)
    lines = results["samples"]["t"]
    ids = sorted({each["category_id"] for line in lines for each in line["target"]["objects"]})
    names = dict(zip(ids, results["slices"]["t"]["category"], strict=True))
    return {
        Path(line["id"]).stem: [
            (names[each["category_id"]], [x1, y1, x2 - x1, y2 - y1])
            for each in line["target"]["objects"]
            for x1, y1, x2, y2 in [each["box"]]
        ]
        for line in lines
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_tools_export_gives_the_same_objects(layout, caplog):
    assert objects_of(task(*LAYOUTS[layout])) == TRUTH
    assert "label file" not in caplog.text


def test_the_shared_yolo_folder_needs_no_format(shared):
    lines = evaluate("random", shared / "cases/detection_layouts/task.yaml")["samples"]["yolo_folder"]
    boxes = [[each["box"] for each in line["target"]["objects"]] for line in lines]
    assert boxes == [[[10, 20, 50, 80], [120, 10, 180, 50]], [[70, 50, 100, 90]]]


@pytest.mark.parametrize(
    "files",
    [
        YOLO | {"labels/a.txt": "\ufeff\r\n0\t0.15  0.5 0.2 0.6 \r\n\r\n1.0 7.5e-1 .3 .3 .4"},
        YOLO | {"labels/a.txt": TEXTS["a"].replace(".", ",").encode("utf-16")},
        YOLO
        | {"labels/a.txt": TEXTS["a"].replace(" ", ","), "classes.txt": "\ufeffcrate \r\nbarrel\r\n\r\n"},
        YOLO | {"labels/a.txt": None, "labels/a.TXT": TEXTS["a"]},
        YOLO | {"labels/b.txt": "0 0.35 0.5 0.5 0.5 0.5 0.9"},
        YOLO
        | {
            "labels/b.txt": "0 0.425 0.7 0.15 0.4 0.4 0.6 2",
            "data.yaml": "kpt_shape: [1, 3]\nnames: [crate, barrel]",
        },
        VOC | {"Annotations/a.xml": f'\ufeff\n<?xml version="1.0"?>\n{XMLS["a"]}'.replace("\n", "\r\n")},
        VOC
        | {
            "Annotations/a.xml": XMLS["a"]
            .replace("a.png", "b.png")
            .replace(">200<", ">0<")
            .replace(">10<", ">10.0<")
        },
        VOC
        | {
            "Annotations/b.xml": XMLS["b"]
            .replace(">crate<", "> Crate\n<")
            .replace("bndbox", "BndBox")
            .encode("utf-16")
        },
        VOC | {"Annotations/b.xml": None, "Annotations/export-17.XML": XMLS["b"]},
        VOC
        | {
            "Annotations/b.xml": XMLS["b"].replace(
                "</name>", f"</name><part>{voc_object('lid', [1, 1, 2, 2])}</part>"
            )
        },
    ],
)
def test_labels_as_people_save_them_give_the_same_objects(files):
    assert objects_of(task(files)) == TRUTH


@pytest.mark.parametrize(
    ("files", "dataset", "message"),
    [
        (YOLO | {"labels/b.txt": "\n2 .5 .5 .1 .1"}, {}, r"b\.txt:2: there is no class 2"),
        (YOLO | {"labels/b.txt": "0 85 70 30 40"}, {}, r"b\.txt:1: expected fractions"),
        (YOLO | {"labels/b.txt": "0 .5 .5 .1 .1 .93"}, {}, "A confidence"),
        (YOLO | {"labels/b.txt": "0 .5 .5"}, {}, "a box or a polygon"),
        (YOLO | {"labels/b.txt": "crate .5 .5 .1 .1"}, {}, r"b\.txt:1: .*'crate'"),
        (YOLO | {"labels/b.txt": "0 nan .5 .1 .1"}, {}, "finite number"),
        (YOLO | {"classes.txt": None}, {}, "names its classes"),
        (YOLO | {"classes.txt": "crate\n\nbarrel"}, {}, r"classes\.txt:2: the line is empty"),
        (YOLO | {"labels/classes.txt": "barrel\ncrate"}, {}, "list different classes"),
        (YOLO | {"data.yaml": "nc: 3\nnames: [crate, barrel]"}, {}, "'nc' is 3"),
        (YOLO | {"data.yaml": "names: {1: crate, 2: barrel}"}, {}, "from 0 to 1"),
        (YOLO | {"data.yaml": "names: [crate"}, {}, "not valid YAML"),
        (YOLO | {"data.yaml": "test: test/images\nnames: [a, b]"}, {}, "found no 'test/images'"),
        (YOLO | {"images/b.png": b"damaged"}, {}, r"b\.png"),
        (
            YOLO | {"labels/a.txt": None, "labels/b.txt": None},
            {"format": "yolo"},
            "no image has a label",
        ),
        (YOLO, {"split": "test"}, "has no splits"),
        (YOLO, {"format": "yolo", "options": {"classes": "crate"}}, "expected a list of names"),
        (YOLO | {"images/a.png": None, "images/b.png": None}, {}, "holds no images"),
        (
            LAYOUTS["cvat ultralytics"][0] | {"images/Test/a.png": None, "images/Test/b.png": None},
            {},
            "holds no images",
        ),
        (
            placed("images/val2017", "labels/val2017")
            | decoy("images/train2017", "labels/train2017/a.txt")
            | {"classes.txt": NAMES},
            {},
            "holds the splits train2017, val2017",
        ),
        (LAYOUTS["roboflow"][0], {}, "holds the splits test, train, val"),
        (LAYOUTS["roboflow voc"][0], {}, "holds the splits train, valid"),
        (LAYOUTS["voc devkit"][0], {"split": "test"}, "unknown split 'test'"),
        (VOC | YOLO, {}, "both YOLO and Pascal VOC"),
        (VOC | {"Annotations/b.xml": XMLS["b"][:-30]}, {}, r"b\.xml is not a Pascal VOC annotation"),
        (
            VOC | {"Annotations/b.xml": XMLS["b"].replace(">100</xmax", "></xmax")},
            {},
            "object 1 has no <bndbox/xmax>",
        ),
        (
            VOC | {"Annotations/b.xml": XMLS["b"].replace(">100</xmax", ">9</xmax")},
            {},
            "ends before it starts",
        ),
        (VOC | {"Annotations/b.xml": XMLS["b"].replace(">200<", ">400<")}, {}, "400"),
        (VOC | {"Annotations/z.xml": XMLS["b"]}, {}, r"b\.xml and .*z\.xml both describe"),
        (VOC | {"JPEGImages/b.png": None}, {}, r"JPEGImages/b\.png"),
        (VOC | {"classes.txt": "crate\nbarrels"}, {}, r"a\.xml: unknown class 'barrel'"),
        (VOC | {"ImageSets/Main/val.txt": "a\nz"}, {}, r"val\.txt:2: 'z' is the name of 0 images"),
        (VOC, {"format": "voc", "options": {"difficult": True}}, "expected ignore or count"),
    ],
)
def test_a_fault_is_named(files, dataset, message):
    with pytest.raises(UsageError, match=message):
        evaluate("random", task(files, dataset))


@pytest.mark.parametrize(("files", "folder"), [(YOLO, "images"), (VOC, "JPEGImages")])
def test_an_image_without_a_label_file_has_no_objects_and_is_named(files, folder, caplog):
    assert objects_of(task(files | {f"{folder}/c.png": image_bytes()})) == TRUTH | {"c": []}
    assert (
        f"1 of the 3 images has no label file, and counts as having no objects: {folder}/c.png" in caplog.text
    )


def test_a_yolo_label_file_without_an_image_is_named(caplog):
    assert objects_of(task(YOLO | {"labels/gone.txt": TEXTS["a"]})) == TRUTH
    assert "left out: labels/gone.txt" in caplog.text


@pytest.mark.parametrize("ids", [("1", "0"), ("1", "5")])
def test_label_studios_own_numbers_name_the_classes(ids):
    notes = {"categories": [{"id": ids[0], "name": "crate"}, {"id": ids[1], "name": "barrel"}]}
    labels = {
        f"labels/{stem}.txt": "\n".join(yolo_line(int(ids[name == "barrel"]), box, SIZE) for name, box in own)
        for stem, own in TRUTH.items()
    }
    assert objects_of(task(YOLO | labels | {"notes.json": json.dumps(notes)})) == TRUTH


def test_a_repeated_yolo_line_is_one_object(caplog):
    assert objects_of(task(YOLO | {"labels/b.txt": TEXTS["b"] * 2})) == TRUTH
    assert "repeat an object are left out: labels/b.txt:2" in caplog.text


def test_a_detector_is_not_asked_for_cvats_background_wherever_it_is_listed():
    detector = fakes.Recording(lambda _: [], "detect")
    evaluate(detector, task(VOC | {"labelmap.txt": "Barrel:4,5,6::\nbackground:0,0,0::\ncrate:1,2,3::\n"}))
    assert list(detector.inputs[0].settings["labels"]) == ["Barrel", "crate"]


def test_class_names_stay_text():
    results = evaluate("random", task(YOLO | {"data.yaml": "names: [no, 007]"}))
    assert list(results["slices"]["t"]["category"]) == ["no", "007"]


def test_yolos_fractions_are_of_the_upright_image():
    lying, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", SIZE[::-1]).save(lying, "JPEG", exif=exif)
    assert objects_of(task(YOLO | {"images/a.png": None, "images/a.jpg": lying.getvalue()})) == TRUTH


def test_yolos_polygons_serve_as_masks():
    files = YOLO | {"labels/a.txt": "", "labels/b.txt": "0 .35 .5 .5 .5 .5 .9 .35 .9"}
    found = {"image_id": "images/b.png", "category_id": 0, "score": 1}
    write("p.json", json.dumps([found | {"segmentation": [[70, 50, 100, 50, 100, 90, 70, 90]]}]))
    assert score(task(files, iou_type="segm"), "p.json")["results"]["t"]["ap,none"] == 1


def test_vocs_options_move_the_first_pixel_and_count_difficult_objects():
    hard = XMLS["b"].replace("</name>", "</name><difficult>1</difficult>")
    files, found = VOC | {"Annotations/b.xml": hard}, [Region(label="crate", score=1, box=(10, 20, 50, 80))]
    detector = fakes.Recording(lambda _: found, "detect")
    for options, expected in (({}, 1), ({"difficult": "count"}, 51 / 101)):
        results = evaluate(detector, task(files, {"format": "voc", "options": options}))
        assert results["slices"]["t"]["category"]["crate"]["ap,none"] == pytest.approx(expected)
    moved = objects_of(task(VOC, {"format": "voc", "options": {"first_pixel": 1}}))
    assert moved["b"] == [("crate", [69, 49, 31, 41])]


def test_a_task_without_objects_reads_such_a_folder_as_plain_images():
    task(YOLO | {"labels/b.txt": "damaged"})
    path = write_yaml("c", task="c", kind="captioning", dataset="data", predict_only=True)
    assert [line["id"] for line in evaluate("random", path)["samples"]["c"]] == [
        "images/a.png",
        "images/b.png",
    ]


def test_yolos_rounding_moves_a_box_by_under_a_thousandth_of_a_pixel():
    task(YOLO)

    @settings(max_examples=30)
    @given(st.floats(0, 100), st.floats(0, 50), st.floats(0, 100), st.floats(0, 50))
    def check(x, y, width, height):
        write("data/labels/a.txt", yolo_line(1, [x, y, width, height], SIZE))
        [found] = next(read_yolo(Path("data")))["objects"]
        assert found["bbox"] == pytest.approx([x, y, width, height], abs=1e-3)

    check()
