"""Puts small copies of datasets on a loopback server, at their upstream addresses and in their real schemas."""

import io
import json

from PIL import Image

from support.files import image_bytes, parquet_bytes, tar_bytes, zip_bytes

PHOTO = image_bytes(format="JPEG")
TRIANGLE = [[10.0, 20.0, 40.0, 20.0, 40.0, 60.0]]
SENTENCES = ["A cat sits on a mat.", "The cat's asleep.", "A small cat.", "One cat on a rug", "A pet."]


def _json(value):
    return json.dumps(value).encode()


def coco(server):
    images = [
        {"id": n, "file_name": f"{n:012}.jpg", "width": 200, "height": 100, "license": 1} for n in (139, 285)
    ]
    thing = {
        "segmentation": TRIANGLE,
        "area": 600.0,
        "iscrowd": 0,
        "bbox": [10, 20, 30, 40],
        "category_id": 17,
    }
    crowd = thing | {"iscrowd": 1, "segmentation": {"size": [100, 200], "counts": [50, 100, 19850]}}
    files = {
        "annotations/instances_val2017.json": {
            "images": images,
            "categories": [{"id": 1, "name": "person", "supercategory": "person"}, {"id": 17, "name": "cat"}],
            "annotations": [
                thing | {"id": 1, "image_id": 139},
                crowd | {"id": 900100000139, "image_id": 139},
            ],
        },
        "annotations/captions_val2017.json": {
            "images": images,
            "annotations": [
                {"id": 0, "image_id": each["id"], "caption": text} for each in images for text in SENTENCES
            ],
        },
    }
    archive = zip_bytes({name: _json(content) for name, content in files.items()})
    server.mirror("http://images.cocodataset.org/annotations/annotations_trainval2017.zip", archive)
    for n in (139, 285):
        for path in (f"val2017/{n:012}", f"val2014/COCO_val2014_{n:012}", f"test2015/COCO_test2015_{n:012}"):
            server.mirror(f"http://images.cocodataset.org/{path}.jpg", image_bytes(n, format="JPEG"))
    rows = [
        {
            "filepath": "val2014",
            "filename": f"COCO_val2014_{n:012}.jpg",
            "imgid": 0,
            "cocoid": n,
            "sentences": SENTENCES,
        }
        for n in (139, 285)
    ]
    splits = {f"data/{split}-00000-of-00001.parquet": parquet_bytes(rows) for split in ("test", "validation")}
    server.put_dataset("yerevann/coco-karpathy", "c" * 40, splits)


def flickr30k(server):
    cell = json.dumps(SENTENCES).replace('"', '""')
    table = "raw,sentids,split,filename,img_id\n" + "".join(
        f'"{cell}","[0, 1]",test,{n}.jpg,{n}\n' for n in (11, 12)
    )
    images = zip_bytes({f"images_flickr_1k_test/{n}.jpg": image_bytes(n, format="JPEG") for n in (11, 12)})
    files = {"test_1k_flickr.csv": table.encode(), "images_flickr_1k_test.zip": images}
    server.put_dataset("nlphuji/flickr_1k_test_image_text_retrieval", "d" * 40, files)


def flickr30k_entities(server):
    def thing(chains, box):
        corners = "".join(
            f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        )
        return f"<object>{''.join(f'<name>{chain}</name>' for chain in chains)}<bndbox>{corners}</bndbox></object>"

    xml = (
        "<annotation><filename>7.jpg</filename><size><width>200</width><height>100</height><depth>3</depth></size>"
        f"{thing([1, 2], (11, 21, 41, 61))}{thing([2], (101, 21, 141, 61))}"
        "<object><name>3</name><nobndbox>0</nobndbox><scene>1</scene></object></annotation>"
    )
    sentences = (
        "[/EN#1/people A man] walks [/EN#2/animals/other two dogs] in [/EN#3/scene a park] .\n"
        "[/EN#0/notvisual It] shows [/EN#1/people a man] .\n"
    )
    base = "https://raw.githubusercontent.com/BryanPlummer/flickr30k_entities/68b3d6f12d1d710f96233f6bd2b6de799d6f4e5b"
    server.mirror(
        f"{base}/annotations.zip", zip_bytes({"Annotations/7.xml": xml, "Sentences/7.txt": sentences})
    )
    for split in ("val", "test"):
        server.mirror(f"{base}/{split}.txt", b"7\n")


def vqav2(server):
    questions = [{"image_id": 139, "question": f"Question {n}?", "question_id": 139000 + n} for n in range(3)]
    annotations = [
        {
            "question_id": 139000 + n,
            "image_id": 139,
            "answer_type": kind,
            "answers": [
                {"answer": answer, "answer_confidence": "yes", "answer_id": k + 1} for k in range(10)
            ],
        }
        for n, (kind, answer) in enumerate([("yes/no", "yes"), ("number", "2"), ("other", "cat")])
    ]
    archives = {
        "Questions_Val": {"v2_OpenEnded_mscoco_val2014_questions.json": {"questions": questions}},
        "Annotations_Val": {"v2_mscoco_val2014_annotations.json": {"annotations": annotations[::-1]}},
        "Questions_Test": {
            "v2_OpenEnded_mscoco_test-dev2015_questions.json": {"questions": questions[:2]},
            "v2_OpenEnded_mscoco_test2015_questions.json": {"questions": questions},
        },
    }
    for name, files in archives.items():
        archive = zip_bytes({file: _json(content) for file, content in files.items()})
        server.mirror(f"https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_{name}_mscoco.zip", archive)


def ade20k(server):
    labels, stream = Image.new("L", (200, 100)), io.BytesIO()
    labels.paste(3, (0, 0, 200, 50))
    labels.save(stream, "PNG")
    names = ["wall", "building, edifice", "sky"]
    table = "Idx\tRatio\tTrain\tVal\tName\n" + "".join(
        f"{n}\t0.1\t9\t9\t{name}\n" for n, name in enumerate(names, 1)
    )
    members = {"objectInfo150.txt": table}
    for n in (1, 2):
        members[f"images/validation/ADE_val_{n:08}.jpg"] = PHOTO
        members[f"annotations/validation/ADE_val_{n:08}.png"] = stream.getvalue()
    archive = zip_bytes({f"ADEChallengeData2016/{name}": content for name, content in members.items()})
    server.mirror("http://data.csail.mit.edu/places/ADEchallenge/ADEChallengeData2016.zip", archive)


def refcoco(server):
    def record(number):
        def reference(n):
            sentences = [
                {"sent_id": 100 * number + 10 * n + k, "sent": f"thing {n} {k}", "raw": "RAW"} for k in (0, 1)
            ]
            annotation = {"bbox": [10.0, 20.0, 30.0, 40.0], "segmentation": TRIANGLE}
            return {"ann_info": annotation, "ref_info": {"sentences": sentences}}

        return {
            "ref_list": [reference(0), reference(1)],
            "image_info": {"file_name": f"COCO_train2014_{number:012}.jpg", "width": 200, "height": 100},
            "image": {"bytes": image_bytes(number, format="JPEG"), "path": None},
        }

    splits = [
        f"{name}_unc_{split}" for name in ("refcoco", "refcoco_plus") for split in ("val", "testA", "testB")
    ]
    content = parquet_bytes([record(1), record(2)])
    files = {
        f"data/{split}-00000-of-00001-0123456789abcdef.parquet": content
        for split in [*splits, "refcocog_umd_val", "refcocog_umd_test"]
    }
    server.put_dataset("jxu124/refcoco-benchmark", "2f2f892835bbf44b4db81f1c4ad6d46a3e9e4359", files)


def clip_benchmark_files(count=12, classes=("cat", "dog", "hot dog"), ending="jpg"):
    """Two shards for each split. Without classes it is a retrieval set."""
    files = {}
    for split, offset in (("test", 0), ("train", 1000)):
        files[f"{split}/nshards.txt"] = b"2\n"
        for shard in (0, 1):
            members = {}
            for n in range(shard * count // 2, (shard + 1) * count // 2):
                members[f"s{n:07}.{ending}"] = image_bytes(
                    offset + n, (48, 40), "WEBP" if ending == "webp" else "JPEG"
                )
                if classes:
                    members[f"s{n:07}.cls"] = str(n % len(classes)).encode()
                else:
                    members[f"s{n:07}.txt"] = "\n".join(
                        f"photo {n} number {k}" for k in range(2 + n % 3)
                    ).encode()
            files[f"{split}/{shard}.tar"] = tar_bytes(members, "w")
    if not classes:
        return files | {"dataset_type.txt": b"retrieval"}
    templates = b"a photo of a {c}.\nart of the {c}\na {c} in a game."
    return files | {
        "classnames.txt": "\n".join(classes).encode(),
        "zeroshot_classification_templates.txt": templates,
    }


def align_sets(server):
    import datasets

    for name in ("imagenet1k", "imagenet-r", "imagenet-a", "imagenetv2", "vtab-flowers"):
        files = clip_benchmark_files(24, ending="webp" if name == "imagenetv2" else "jpg")
        server.put_dataset(f"clip-benchmark/wds_{name}", "e" * 40, files)
    for name in ("flickr30k", "mscoco_captions"):
        server.put_dataset(f"clip-benchmark/wds_{name}", "e" * 40, clip_benchmark_files(classes=None))

    def labelled(offset):
        features = datasets.Features(
            image=datasets.Image(), label=datasets.ClassLabel(names=["apple_pie", "Bengal"])
        )
        rows = [
            {"image": {"bytes": image_bytes(offset + n, (48, 40)), "path": None}, "label": n % 2}
            for n in range(10)
        ]
        stream = io.BytesIO()
        datasets.Dataset.from_list(rows, features=features).to_parquet(stream)
        return stream.getvalue()

    for name, split, commit in (
        ("OxfordPets", "test", "557b480fae8d69247be74d9503b378a09425096f"),
        ("StanfordCars", "test", "09ffe9bc7864d3f1e851529e5c4b7e05601a04fb"),
        ("food101", "validation", "7cca05bfde8fdad4a9b39ed14a881c800cc1dca2"),
    ):
        files = {
            f"data/{each}-00000-of-00001.parquet": labelled(n) for each, n in ((split, 0), ("train", 50))
        }
        server.put_dataset(f"mteb/{name}", commit, files)

    cell = json.dumps(SENTENCES).replace('"', '""')
    table = "filepath,sentids,filename,imgid,split,cocoid,raw\n" + "".join(
        f'val2014,"{[10 * n + k for k in range(5)]}",COCO_val2014_{n:012}.jpg,0,test,{n},"{cell}"\n'
        for n in (139, 285)
    )
    files = {"test_5k_mscoco_2014.csv": table.encode()}
    server.put_dataset(
        "nlphuji/mscoco_2014_5k_test_image_text_retrieval", "551c4f7667f06fa82b4ef0a07617bfc4cf324ac3", files
    )
    image, caption = "COCO_val2014_{:012}.jpg".format, "COCO_val2014:sentid:{}".format
    rated = {
        "sits": [
            "caption,image",
            *(f"{caption(10 * n + k)},{image(n)}" for n in (139, 285) for k in range(4)),
        ],
        "sts": ["caption1,caption2", f"{caption(1390)},{caption(2851)}"],
        "sis": ["image1,image2", f"{image(139)},{image(285)}"],
    }
    base = "https://raw.githubusercontent.com/google-research-datasets/Crisscrossed-Captions"
    for name, (header, *rows) in rated.items():
        text = f"{header},agg_score,sampling_method\n" + "".join(f"{row},4.5,c2i_original\n" for row in rows)
        server.mirror(f"{base}/7d6634be173a6f6a16ab1e61bebc217de8444513/data/{name}_test.csv", text.encode())
