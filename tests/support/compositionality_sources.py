"""Puts made-up rows of the compositionality benchmarks on loopback servers, in their upstream layouts."""

import json

from support.files import image_bytes, parquet_bytes
from support.hub import Hub, files_of_configs

SUGARCREPE = (
    "https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data"
)
PLUS = "https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data"
PLUS_PARTS = ("replace_att", "replace_obj", "replace_rel", "swap_att", "swap_obj")
PARTS = ("add_att", "add_obj", *PLUS_PARTS)
WINOGROUND = "facebook/winoground"


def mirror_sugarcrepe(server, count=6):
    """Every part has the same photos, and each next part has one more row."""
    for more, part in enumerate(PARTS):
        items = [
            {"filename": f"{n % count:012}.jpg", "caption": f"Cats {n}. \n", "negative_caption": f"Dog {n}."}
            for n in range(count + more)
        ]
        server.mirror(f"{SUGARCREPE}/{part}.json", json.dumps(dict(enumerate(items))).encode())
        longer = [{"id": n, **item, "caption2": f"Kittens {n}."} for n, item in enumerate(items)]
        server.mirror(f"{PLUS}/{part}.json", json.dumps(longer).encode())
    for n in range(count):
        server.mirror(
            f"http://images.cocodataset.org/val2017/{n:012}.jpg", image_bytes(n, (8 + n, 8), "JPEG")
        )


def hub_of_the_others(rows):
    pictures = [{"bytes": image_bytes(n, (8, 8)), "path": f"{n}.png"} for n in range(4)]

    def genome(n):
        return {"image": pictures[n % 4], "true_caption": f"a on b {n}", "false_caption": f"b on a {n}"}

    def relation(n):
        return genome(n) | {"relation_name": ("on", "behind", "near")[n % 3]}

    def order(n):
        shuffles = {f"hard_text_{k}": f"{k} b a {n}" for k in range(1, 5)}
        return {"images": pictures[n % 4], "correct_caption": f"a b {n}", **shuffles}

    def winoground(n):
        captions = {"caption_0": f"a b {n}", "caption_1": f"b a {n}"}
        return {"id": n, "image_0": pictures[0], "image_1": pictures[1], **captions}

    def natural(n):
        kind, answers = ("yes_no", ("Yes", "No")) if n % 2 else ("multiple_choice", "AB")
        row = {"Index": n, "Image_0": pictures[0], "Image_1": pictures[1], "Question_Type": kind}
        row |= {f"Question_{q}": f"Is it {q} {n}?" for q in range(2)}
        return row | {f"Image_{i}_Question_{q}": answers[i != q] for i in range(2) for q in range(2)}

    hub = Hub()
    for name, commit, split, row in (
        (WINOGROUND, "b400e173549071916ad1b3d449293bc8d8b4b763", "test", winoground),
        ("mteb/ARO-Visual-Relation", "53c1115ab5871ab33b09d5bb8856236d46bdaf2d", "test", relation),
        ("mteb/ARO-Visual-Attribution", "25fe9b460426ff67cdb0608a737c94f8f49a901e", "test", genome),
        ("mteb/ARO-COCO-order", "53c20afc02a87fed8c0245dde2e00f054da4b861", "test", order),
        ("mteb/ARO-Flickr-Order", "e5d7f3502345b2c398a6645b4d09b44e650287bf", "test", order),
        ("BaiqiL/NaturalBench", "a" * 40, "train", natural),
    ):
        content = parquet_bytes([row(n) for n in range(rows)])
        hub.put_dataset(name, commit, files_of_configs({("default", split): content}))
    hub.gated[WINOGROUND] = ["hf_accepted"]
    return hub
