"""Puts VALSE on a loopback server, at its upstream addresses."""

import json

from support.files import image_bytes, zip_bytes

VALSE = "https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data"
VISUAL7W = "http://vision.stanford.edu/yukezhu/visual7w_images.zip"
SWIG = "https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip"
VISDIAL = "https://www.dropbox.com/s/twmtutniktom7tu/VisualDialog_val2018.zip?dl=1"
PARTS = {
    "existence": 505,
    "plurals": 851,
    "counting-hard": 868,
    "counting-small-quant": 900,
    "counting-adversarial": 691,
    "relations": 535,
    "action-replacement": 648,
    "actant-swap": 949,
    "coreference-standard": 708,
    "coreference-hard": 104,
    "foil-it": 943,
}


def mirror_valse(server, files, photo=None):
    """Serves each part's JSON, and a drawn picture wherever upstream has a photo that it names."""
    archives, picture = (
        {VISUAL7W: {}, SWIG: {}, VISDIAL: {}},
        photo or image_bytes(size=(16, 16), format="JPEG"),
    )
    for part, content in files.items():
        server.mirror(f"{VALSE}/{part}.json", content)
        for item in json.loads(content).values():
            name = item["image_file"]
            if item["dataset"] == "visual7w":
                archives[VISUAL7W][f"images/{name}"] = picture
            elif item["dataset"] == "SWiG":
                archives[SWIG][f"images_512/{name}"] = picture
            elif name.startswith("VisualDialog"):
                archives[VISDIAL][f"VisualDialog_val2018/{name}"] = picture
            else:
                folder = name.split("_")[1] if name.startswith("COCO") else "val2017"
                server.mirror(f"http://images.cocodataset.org/{folder}/{name}", picture)
    for url, members in archives.items():
        server.mirror(url, zip_bytes(members))


def small_valse():
    images = [
        ("visual7w", "v7w_1.jpg"),
        ("SWiG", "exercising_255.jpg"),
        ("coco2017", "000000000009.jpg"),
        ("VisDial_v1.0", "COCO_train2014_000000000009.jpg"),
        ("VisDial_v1.0", "COCO_val2014_000000000009.jpg"),
        ("VisDial_v1.0", "VisualDialog_val2018_000000000009.jpg"),
    ]
    items = {
        f"item_{n}_{votes}": {
            "dataset": dataset,
            "image_file": name,
            "caption": f"There are {n} cats.",
            "foil": f"There are {n + 1} cats.",
            "classes_foil": [n] if n % 2 else True,
            "mturk": {"caption": votes, "foil": 3 - votes, "other": 0},
        }
        for n, (dataset, name) in enumerate(images)
        for votes in (1, 2)
    }
    return dict.fromkeys(PARTS, json.dumps(items).encode())
