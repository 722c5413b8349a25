"""Puts small copies of datasets on a loopback server, at their upstream addresses and in their real schemas."""

import io
import json

from PIL import Image

from support.files import image_bytes, jsonl, parquet_bytes, tar_bytes, video_bytes, zip_bytes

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
    server.put_dataset("yerevann/coco-karpathy", "448fdb1bc7b2d09e46881c4541a14d796a3d41e8", splits)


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


def refcoco(server, photos=None):
    def record(number):
        def reference(n):
            sentences = [
                {"sent_id": 100 * number + 10 * n + k, "sent": f"thing {n} {k}", "raw": "RAW"} for k in (0, 1)
            ]
            annotation = {"bbox": [10.0, 20.0, 30.0, 40.0], "segmentation": TRIANGLE}
            return {"ann_info": annotation, "ref_info": {"sentences": sentences}}

        photo = photos[number - 1] if photos else image_bytes(number, format="JPEG")
        width, height = Image.open(io.BytesIO(photo)).size
        return {
            "ref_list": [reference(0), reference(1)],
            "image_info": {"file_name": f"COCO_train2014_{number:012}.jpg", "width": width, "height": height},
            "image": {"bytes": photo, "path": None},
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
        commit = "b24c7a5a3ef12df09089055d1795e2ce7c7e7397" if name == "imagenet1k" else "e" * 40
        server.put_dataset(f"clip-benchmark/wds_{name}", commit, files)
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


def long_captions(server):
    urban = {f"Urban1k/image/{n}.jpg": image_bytes(n, format="JPEG") for n in (1, 10)}
    urban |= {
        f"Urban1k/caption/{n}.txt": f"Street {n}. {'A long story. ' * 40}\nA second line" for n in (1, 10)
    }
    server.put_dataset("BeichenZhang/Urban1k", "f" * 40, {"Urban1k.zip": zip_bytes(urban)})
    names = {"train_00000": "train", "test_00000": "test", "test_00001": "test"}
    rows = [
        {"example_id": n, "split": s, "image_file": f"{n}.jpg", "description": f"About {n}"}
        for n, s in names.items()
    ]
    server.mirror("https://storage.googleapis.com/docci/data/docci_descriptions.jsonlines", jsonl(rows))
    images = tar_bytes({f"images/{name}.jpg": image_bytes(name, format="JPEG") for name in names})
    server.mirror("https://storage.googleapis.com/docci/data/docci_images.tar.gz", images)
    records = [
        {
            "id": f"sa_{n}",
            "image": f"sam/images/sa_{n}.jpg",
            "conversations": [
                {"from": "human", "value": "<image>\n"},
                {"from": "gpt", "value": f"One {{{n}}}.\nTwo."},
            ],
        }
        for n in (1, 2)
    ]
    server.put_dataset(
        "Lin-Chen/ShareGPT4V", "f" * 40, {"share-captioner_coco_lcs_sam_1246k_1107.json": _json(records)}
    )


def videos(server):
    def clips(pattern, format="mp4"):
        return {pattern.format(n): video_bytes([40 * n, 50 * n], format=format) for n in (1, 2, 3)}

    rows = [{"video_id": f"video{n}", "video": f"video{n}.mp4", "caption": f"clip {n}"} for n in (1, 2, 3)]
    files = {"msrvtt_test_1k.json": _json(rows), "MSRVTT_Videos.zip": zip_bytes(clips("video/video{}.mp4"))}
    server.put_dataset("friedrichor/MSR-VTT", "c1af215a96934854f42683c19c51391aaee6f962", files)
    rows = [
        {"video_id": f"a_{n}", "video": f"a_{n}.avi", "caption": [f"clip {n}", "a clip"]} for n in (1, 2, 3)
    ]
    files = {
        "msvd_test.json": _json(rows),
        "MSVD_Videos.zip": zip_bytes(clips("YouTubeClips/a_{}.avi", "avi")),
    }
    server.put_dataset("friedrichor/MSVD", "9aa95a3039c106ee9e0969d82d7ce5a9efab1196", files)
    rows = [{"video": f"test/{n}.mp4", "caption": f"first {n}. then more."} for n in (1, 2, 3)]
    card = b"---\nconfigs:\n- config_name: default\n  data_files:\n  - split: test\n    path: didemo_test.json\n---\n"
    files = {"README.md": card, "didemo_test.json": _json(rows)}
    files["DiDeMo_Videos_mp4_test.tar"] = tar_bytes(clips("video/test/{}.mp4"), "w")
    server.put_dataset("friedrichor/DiDeMo", "f" * 40, files)
    captions = ("caption", "spatial_caption", "temporal_caption")
    rows = [
        {"video": f"v_{n}.mp4", **{name: f"{name} {n}" for name in captions}, "category": "a"}
        for n in (1, 2, 3)
    ]
    files = {"json/metadata.json": _json(rows), "videos/videos.zip": zip_bytes(clips("videos/v_{}.mp4"))}
    server.put_dataset("MCG-NJU/CaReBench", "8cf3e1d216791a1fe6a2a3383a0d077d62b7ff1c", files)

    table = (
        "txt1,txt2,pth1,pth2,edit,scores\n"
        + 'a,b,p/1,p/2,add a dog,"[0.1, 0.2]"\nb,c,p/2,p/3,at night,"[0.3]"\n'
    )
    server.put_dataset(
        "lucas-ventura/WebVid-CoVR",
        "cb47f879890542578a2c3769cb168c69b927b4d8",
        {"webvid8m-covr_test.csv": table.encode()},
    )
    urls = {name: f"https://videos.invalid/{name}" for name in clips("p/{}.mp4")}
    server.mirror("http://imagine.enpc.fr/~ventural/covr/dataset/webvid8m-covr_paths-test.json", _json(urls))
    for name, content in clips("p/{}.mp4").items():
        server.mirror(urls[name], content)


MMEB_TEXT_TARGETS = (
    "ImageNet-1K N24News HatefulMemes VOC2007 SUN397 Place365 ImageNet-A ImageNet-R ObjectNet Country211 OK-VQA "
    "A-OKVQA DocVQA InfographicsVQA ChartQA Visual7W ScienceQA VizWiz GQA TextVQA MSCOCO_i2t VisualNews_i2t"
)
MMEB_TEXT_QUERIES = "VisDial MSCOCO_t2i VisualNews_t2i WebQA EDIS Wiki-SS-NQ"
MMEB_IMAGE_PAIRS = "CIRR NIGHTS OVEN FashionIQ MSCOCO RefCOCO RefCOCO-Matching Visual7W-Pointing"


def mmeb(server):
    files, card = {}, "---\nconfigs:\n"
    for names in (MMEB_TEXT_TARGETS, MMEB_TEXT_QUERIES, MMEB_IMAGE_PAIRS):
        rows = []
        for n in (0, 1):
            order = [n, 1 - n, 2]
            row = {"qry_inst": "<|image_1|>\nRepresent the query:", "qry_text": f"query {n}"}
            row["qry_img_path"] = "" if names is MMEB_TEXT_QUERIES else f"set/{n + 3}.jpg"
            if names is MMEB_TEXT_TARGETS:
                row |= {"tgt_text": [f"answer {k}" for k in order], "tgt_img_path": [""] * 3}
            else:
                row |= {"tgt_inst": "<|image_1|>\nRepresent the image.", "tgt_text": [""] * 3}
                row["tgt_img_path"] = [f"set/{k}.jpg" for k in order]
            rows.append(row)
        for name in names.split():
            files[f"{name}/test-00000-of-00001.parquet"] = parquet_bytes(rows)
            card += f"- config_name: {name}\n  data_files:\n  - split: test\n    path: {name}/test-*\n"
    server.put_dataset(
        "ziyjiang/MMEB_Test_Instruct", "f" * 40, files | {"README.md": f"{card}---\n".encode()}
    )
    images = zip_bytes({f"set/{n}.jpg": image_bytes(n, format="JPEG") for n in range(5)})
    server.put_dataset(
        "TIGER-Lab/MMEB-eval", "eb3a8af230a66be5c9308cd2be5779b9d6de4cb3", {"images.zip": images}
    )


def ratings(server):
    """Flickr8K, Composite, XVNLI and MaRVL."""
    release = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
    photos = ("11_a.jpg", "12_b.jpg")
    texts = {
        "Flickr8k.token.txt": [
            f"{name}#{n}\tA photo {name} , number {n} ." for name in photos for n in range(5)
        ],
        "ExpertAnnotations.txt": [
            "11_a.jpg\t12_b.jpg#2\t1\t1\t2",
            "11_a.jpg\t11_a.jpg#2\t4\t4\t4",
            "12_b.jpg\t11_a.jpg#2\t3\t2\t2",
        ],
        "CrowdFlowerAnnotations.txt": [
            "11_a.jpg\t11_a.jpg#2\t1.0\t3\t0",
            "12_b.jpg\t11_a.jpg#2\t0.333\t1\t2",
        ],
    }
    files = {name: "\n".join([*lines, ""]).encode() for name, lines in texts.items()}
    server.mirror(f"{release}/Flickr8k_text.zip", zip_bytes(files))
    images = {f"Flicker8k_Dataset/{name}": image_bytes(n, format="JPEG") for n, name in enumerate(photos)}
    server.mirror(f"{release}/Flickr8k_Dataset.zip", zip_bytes(images))

    header, tables = "Input.image_url;Input.text1;Input.text2;Answer.Q1Answer;Answer.Q2Answer", {}
    for corpus, image in {"8k": "11_a.jpg", "30k": "7.jpg", "coco": "COCO_val2014_000000000139.jpg"}.items():
        for scale, given in {"correctness": "5;1", "throughness": "4;3"}.items():
            tables[f"{corpus}_{scale}.csv"] = f"{header}\r\nhttp://x/{image};a cat;a dog;{given}\r\n".encode()
    server.mirror("https://www.dropbox.com/scl/fi/pktyhl9th4ycluq/AMT_eval.zip", zip_bytes(tables))

    iglue = "https://raw.githubusercontent.com/e-bug/iglue/43cbac91513388d40b2c6d93925f00ca9fc08a98"
    rows = [
        {"gold_label": label, "sentence2": f"قطة {label}", "Flikr30kID": "7", "captionID": "7.jpg#0"}
        for label in ("entailment", "neutral", "-", "contradiction")
    ]
    for language in ("en", "ar", "es", "fr", "ru"):
        server.mirror(f"{iglue}/datasets/XVNLI/annotations/{language}/test.jsonl", jsonl(rows))

    rows = [
        {"id": f"1-{n}", "hypothesis": "இரண்டு படங்கள் 兩張圖", "label": n < 2, "concept": "1"}
        | {
            side: {"bytes": image_bytes(2 * n + k, format="JPEG"), "path": None}
            for k, side in enumerate(("left_img", "right_img"))
        }
        for n in range(4)
    ]
    files = {
        f"data/{code}-00000-of-00001.parquet": parquet_bytes(rows) for code in ("id", "sw", "ta", "tr", "zh")
    }
    server.put_dataset("floschne/marvl", "d25b0dc0bce9d8e9b56bf666d3442dc907180667", files)
