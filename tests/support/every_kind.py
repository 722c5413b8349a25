"""A task of seven rows for each kind that the random model can do, and one of a single row."""

from PIL import Image

from support.files import foil_rows, grounding_rows, grounding_task, image_bytes, write, write_task

BOX = [10, 20, 90, 80]


def write_tasks(count=7):
    def task(kind, row, **keys):
        return write_task(kind, kind, [{"image": f"{n}.png", **row(n)} for n in range(count)], **keys)

    def two_images(n):
        return {"image_0": f"{n}.png", "image_1": f"{(n + 1) % count}.png"}

    for n in range(4 * count):
        write(f"train/{n % 2}x/{n}.png", image_bytes(f"train {n}"))
    Image.new("L", (200, 100), 1).save("labels.png")
    thresholds = {f"{name}_threshold": 3 for name in ("sits", "sts", "sis")}
    return [
        grounding_task("lone", grounding_rows(9)[-1:]),
        task("foil", lambda n: foil_rows(count)[n]),
        task("caption_choice", lambda n: {"captions": [f"thing {n}"], "foils": [f"other {n}", "a third"]}),
        task("caption_matching", lambda n: two_images(n) | {"caption_0": f"thing {n}", "caption_1": "other"}),
        task("paraphrase", lambda n: {"caption": f"thing {n}", "paraphrase": f"item {n}", "foil": "other"}),
        task("aro", lambda n: foil_rows(count)[n] | {"relation_name": f"r{n % 2}", "crop": [10, 10, 50, 40]}),
        task(
            "naturalbench",
            lambda n: (
                two_images(n)
                | {"question_0": f"Is it {n}?", "question_1": "Is it not?", "question_type": "yes_no"}
                | {"answers": ["Yes", "No", "No", "Yes"]}
            ),
        ),
        task("grounding", lambda n: {"expression": f"thing {n}", "box": BOX}, box_format="xyxy"),
        task(
            "phrase_grounding",
            lambda n: {"caption": "a cat", "phrase": "cat", "boxes": [BOX]},
            box_format="xyxy",
        ),
        task("referring_segmentation", lambda n: {"expression": "it", "mask": [[10, 10, 190, 10, 190, 90]]}),
        task(
            "grounding_by_class",
            lambda n: {"expression": f"thing {n}", "box": BOX, "category": f"c{n % 2}"},
            box_format="xyxy",
        ),
        task(
            "generalized_grounding",
            lambda n: {"expression": f"thing {n}", "boxes": [BOX] * (n % 3)},
            box_format="xyxy",
        ),
        task(
            "generalized_segmentation",
            lambda n: {"expression": "it", "masks": [[[10, 10, 190, 10, 190, 90]]] * (n % 2)},
        ),
        task("pointing", lambda n: {"expression": f"thing {n}", "box": BOX}, box_format="xyxy"),
        task("counting", lambda n: {"question": "How many cats are there?", "number": n}),
        task("captioning", lambda n: {"references": [f"thing {n}", "0"]}),
        task("vqa", lambda n: {"question": f"Is it {n}?", "answers": ["yes"] * 4}),
        task("multiple_choice", lambda n: {"question": f"Is it {n}?", "choices": ["x", "y"], "answer": "A"}),
        task(
            "hallusionbench",
            lambda n: (
                {"question": f"Is it {n}?", "answer": n % 2, "category": "VD", "subcategory": "ocr"}
                | {"set_id": n, "figure_id": 0, "question_id": 0}
            ),
        ),
        task("math_answer", lambda n: {"query": f"How many {n}?", "answer_type": "integer", "answer": n}),
        task(
            "detection",
            lambda n: {
                "categories": [{"id": 1, "name": "cat"}],
                "objects": [{"category_id": 1, "bbox": BOX}],
            },
        ),
        task(
            "semantic_segmentation", lambda n: {"label_map": "labels.png"}, classes=["a", "b"], first_label=0
        ),
        task("retrieval", lambda n: {"captions": [f"thing {n}", f"item {n}"]}),
        task(
            "rated_retrieval",
            lambda n: {
                "id": f"i{n}",
                "captions": [f"thing {n}"],
                "caption_ids": [f"t{n}"],
                "ratings": [{"query": f"t{n}", "other": f"i{n}", "rating": 3 + n % 3}],
            },
            **thresholds,
        ),
        task("candidate_ranking", lambda n: {"query_text": f"thing {n}", "target_image": f"{n}.png"}),
        task("classification", lambda n: {"label": f"{n % 2}x"}),
        task("linear_probe", lambda n: {"label": f"{n % 2}x"}, train={"dataset": "train"}),
        task("correlation", lambda n: {"caption": f"thing {n}", "ratings": [n % 3, n % 4]}),
        task(
            "ordered_captions",
            lambda n: {"image": f"{n // 3}.png", "caption": f"thing {n}", "label": "abc"[n % 3]},
            order=["a", "b", "c"],
        ),
        task(
            "image_pairs",
            lambda n: {
                "left_image": f"{n}.png",
                "right_image": f"{(n + 1) % count}.png",
                "caption": f"both {n // 4}",
                "label": n % 2 == 0,
            },
        ),
    ]
