"""Made-up rows of the question benchmarks, with the ids, configs, columns and types that they have on the Hub.

Those are the ones that other harnesses read. No Hub repository was opened to confirm them.
"""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from PIL import Image

from support.files import video_bytes, write, write_yaml, zip_bytes
from support.hub import files_of_configs

COLOURS = ["red", "green", "blue", "white", "black", "pink", "grey", "brown", "gold", "teal"]
LETTERS = "ABCDEFGHIJ"
MME_ROWS = {
    "existence": 60, "count": 60, "position": 60, "color": 60, "posters": 294, "celebrity": 340, "scene": 400,
    "landmark": 400, "artwork": 400, "OCR": 40, "commonsense_reasoning": 140, "numerical_calculation": 40,
    "text_translation": 40, "code_reasoning": 40,
}  # fmt: skip
BLINK_ROWS = {
    "Art_Style": 117, "Counting": 120, "Forensic_Detection": 132, "Functional_Correspondence": 130, "IQ_Test": 150,
    "Jigsaw": 150, "Multi-view_Reasoning": 133, "Object_Localization": 122, "Relative_Depth": 124,
    "Relative_Reflectance": 134, "Semantic_Correspondence": 139, "Spatial_Relation": 143,
    "Visual_Correspondence": 172, "Visual_Similarity": 135,
}  # fmt: skip
_IMAGE_COLUMNS = ("image", "decoded_image", *(f"image_{n}" for n in range(1, 8)))


@cache
def picture(n, format="PNG"):
    stream = io.BytesIO()
    Image.new("RGB", (4, 4), (n % 256, n // 256, 0)).save(stream, format, lossless=True)
    return {"bytes": stream.getvalue(), "path": None}


def pick(n, *values):
    return values[n % len(values)]


def ask(n):
    return f"What colour is thing {n}?"


def numbered_images(n, count, columns):
    return {f"image_{k + 1}": picture(n + k) if k < count else None for k in range(columns)}


def _exam(n, split, options):
    subject = pick(n, "Art_Theory", "Accounting", "Math", "Pharmacy", "History", "Computer_Science")
    has_two = n % 5 == 1
    return {
        "id": f"{split}_{subject}_{n + 1}",
        "question": f"<image 1> {ask(n)}" + " Compare <image 2>." * has_two,
        "options": str(COLOURS[:options]),
        "explanation": "",
        **numbered_images(n, 1 + has_two, 7),
        "img_type": "['Tables', 'Diagrams']",
        "answer": LETTERS[n % options] if options else "24.5",
        "topic_difficulty": pick(n, "Easy", "Medium", "Hard"),
    }, subject


def mmmu(n):
    is_open = n % 17 == 2
    row, _ = _exam(n, "validation", 0 if is_open else 4)
    return row | {"question_type": "open" if is_open else "multiple-choice", "subfield": "Colours"}


def mmmu_pro(n):
    row, subject = _exam(n, "test", 10)
    return row | {"subject": subject}


def mmmu_pro_vision(n):
    row = mmmu_pro(n)
    return {"image": picture(n)} | {name: row[name] for name in ("id", "options", "answer", "subject")}


def mmstar(n):
    return {
        "index": n,
        "question": f"{ask(n)}\nOptions: A: red, B: green, C: blue, D: white",
        "image": picture(n),
        "answer": pick(n, *"ABCD"),
        "category": pick(n, "coarse perception", "math", "science & technology"),
        "l2_category": pick(n, "image scene and topic", "geometry", "biology & chemistry & physics"),
    }


def mmbench(count):
    """Questions of three options, each in its three rotations. All first rotations come first."""
    questions = count // 3
    for rotation in range(3):
        for n in range(questions):
            options = COLOURS[rotation:3] + COLOURS[:rotation]
            yield {
                "index": n + 1_000_000 * rotation,
                "question": ask(n),
                "hint": pick(n, "nan", "Look closely."),
                **dict(zip("ABCD", [*options, "nan"], strict=True)),
                "answer": LETTERS[options.index(COLOURS[n % 3])],
                "category": pick(n, "attribute_recognition", "ocr"),
                "L2-category": "finegrained_perception (instance-level)",
                "source": "internet",
                "image": picture(n),
            }


def ai2d(n):
    return {
        "question": ask(n),
        "options": pick(n, COLOURS[:4], [*"cDba"]),
        "answer": str(n % 4),
        "image": picture(n),
    }


def scienceqa(n):
    hint = pick(n, "", "Look closely.")
    row = {"image": picture(n), "question": ask(n), "choices": COLOURS[:3], "answer": n % 3, "hint": hint}
    return row | {"subject": pick(n, "natural science", "social science")}


def realworldqa(n):
    question = f"{ask(n)}\nPlease answer directly with a single word or number."
    if n % 2 == 0:
        question = f"{ask(n)}\n\nA. red\nB. green\nC. blue\n"
        question += "Please answer directly with only the letter of the correct option and nothing else."
    answer = "Gold" if n % 2 else pick(n, *"ABC")
    return {"image": picture(n, "WEBP"), "question": question, "answer": answer, "image_path": f"{n}.webp"}


def blink(count):
    for position, (config, real) in enumerate(BLINK_ROWS.items()):
        size = 2 if position % 2 == 0 else 4
        listed = "\n".join(
            f"({letter}) {colour}" for letter, colour in zip(LETTERS, COLOURS[:size], strict=False)
        )
        for k in range(real if count == sum(BLINK_ROWS.values()) else count // len(BLINK_ROWS)):
            n = 200 * position + k
            yield {
                "idx": f"val_{config}_{k + 1}",
                "question": ask(n),
                "sub_task": config.replace("_", " "),
                **numbered_images(n, 3 if position % 2 == 0 else 1, 4),
                "choices": COLOURS[:size],
                "answer": f"({LETTERS[k % size]})",
                "prompt": f"{ask(n)}\nSelect from the following choices.\n{listed}",
            }


def mathvista(n):
    form = pick(n, "text", "integer", "text", "float")
    choices = COLOURS[:4] if form == "text" else None
    query = f"Hint: Give the {form} at the end.\nQuestion: {ask(n)}"
    return {
        "pid": str(n + 1),
        "question": ask(n),
        "image": f"images/{n + 1}.jpg",
        "decoded_image": picture(n),
        "choices": choices,
        "unit": "cm" if form == "float" else None,
        "precision": 1.0 if form == "float" else None,
        "answer": {"text": COLOURS[n // 2 % 4], "integer": "1200", "float": "71.5"}[form],
        "question_type": "multi_choice" if choices else "free_form",
        "answer_type": form,
        "metadata": {
            "category": "math-targeted-vqa",
            "context": "bar chart",
            "grade": "high school",
            "img_height": 4,
            "img_width": 4,
            "language": "english",
            "skills": ["arithmetic reasoning", "statistical reasoning"],
            "source": "IQTest",
            "split": "testmini",
            "task": pick(n, "figure question answering", "math word problem", "visual question answering"),
        },
        "query": query + "\nChoices:\n(A) red\n(B) green\n(C) blue\n(D) white" * bool(choices),
    }


def chartqa(n):
    half = pick(n, "human_test", "augmented_test")
    return {
        "type": half,
        "question": ask(n),
        "answer": pick(n, "140", "Gold", "57.5"),
        "image": picture(n // 2),
    }


def docvqa(n):
    row = {"questionId": str(49153 + n), "question": ask(n), "question_types": ["form", "table/list"]}
    return row | {"image": picture(n // 4), "docId": n // 4, "answers": ["gold", "Gold leaf"]}


def infovqa(n):
    row = {
        "questionId": str(98313 + n),
        "question": ask(n),
        "answers": ["gold"],
        "answer_type": ["single span"],
    }
    return row | {"image": picture(n // 4), "ocr": "words " * 100}


def textvqa(n):
    row = {"image_id": f"{n // 2:016x}", "question_id": 34602 + n, "question": ask(n).lower()}
    return row | {
        "image": picture(n // 2),
        "answers": ["gold"] * 7 + ["tan"] * 3,
        "ocr_tokens": ["GOLD", "24"],
    }


def ocrbench(n):
    source = pick(n, "IIIT5K", "HME100k")
    sort = pick(n, "Regular Text Recognition", "Handwritten Mathematical Expression Recognition")
    return {
        "dataset": source,
        "question": ask(n),
        "question_type": sort,
        "answer": ["CENTRE"],
        "image": picture(n),
    }


def pope(n):
    return {
        "id": str(n),
        "question_id": str(n // 3 + 1),
        "question": f"Is there a thing {n} in the image?",
        "answer": pick(n, "yes", "no"),
        "image_source": f"COCO_val2014_{n // 18:012}",
        "image": picture(n // 18),
        "category": pick(n, "adversarial", "popular", "random"),
    }


def mme(count):
    for position, (category, real) in enumerate(MME_ROWS.items()):
        for k in range(real if count == sum(MME_ROWS.values()) else count // len(MME_ROWS) // 2 * 2):
            yield {
                "question_id": f"{category}/{k // 2:04}.png",
                "image": picture(200 * position + k // 2),
                "question": f"Is thing {position + k // 2} {pick(k, 'red', 'blue')}? Please answer yes or no.",
                "answer": pick(k, "Yes", "No"),
                "category": category,
            }


def hallusionbench(n):
    return {
        "category": pick(n // 4, "VS", "VD"),
        "subcategory": pick(n // 4, "chart", "illusion"),
        "set_id": str(n // 4),
        "figure_id": str(n // 2 % 2),
        "question_id": str(n % 2),
        "question": f"Is thing {n} red?",
        "gt_answer_details": pick(n, "It is blue.", "It is red."),
        "gt_answer": str(n % 2),
        "image": picture(n // 2),
    }


def gqa(n):
    return {"id": str(201307251 + n), "imageId": f"n{n * 7 % 20}", "question": ask(n), "answer": "gold"}


def videomme(n):
    return {
        "video_id": f"{n // 3 + 1:03}",
        "duration": pick(n // 3, "short", "medium", "long"),
        "domain": "Knowledge",
        "sub_category": "Humanity & History",
        "videoID": f"-Fj_{n // 3 % 4}",
        "question_id": f"{n // 3 + 1:03}-{n % 3 + 1}",
        "task_type": "Counting Problem",
        "question": ask(n),
        "options": ["A. Red.", "B. Green.", "C. Blue.", "D. White."],
        "answer": pick(n, *"ABCD"),
    }


def each(row):
    return lambda count: map(row, range(count))


@dataclass(frozen=True)
class QuestionSet:
    repository: str
    config: str | None
    """None if each sub-task is a config."""
    split: str
    real_count: int
    make: Callable
    chance: float
    """Of the headline, on these rows."""

    def rows(self, count):
        return list(self.make(count))


_LAB = "lmms-lab-encoder/"
SETS = {
    "mmmu_val": QuestionSet(_LAB + "MMMU", "default", "validation", 900, each(mmmu), 16 / 17 / 4),
    "mmmu_pro": QuestionSet("MMMU/MMMU_Pro", "standard (10 options)", "test", 1730, each(mmmu_pro), 0.1),
    "mmmu_pro_vision": QuestionSet("MMMU/MMMU_Pro", "vision", "test", 1730, each(mmmu_pro_vision), 0.1),
    "mmstar": QuestionSet("Lin-Chen/MMStar", "val", "val", 1500, each(mmstar), 1 / 4),
    "mmbench_dev": QuestionSet(_LAB + "MMBench", "en", "dev", 4329, mmbench, 1 / 27),
    "scienceqa": QuestionSet(_LAB + "ScienceQA", "ScienceQA-IMG", "test", 2017, each(scienceqa), 1 / 3),
    "ai2d": QuestionSet(_LAB + "ai2d", "default", "test", 3088, each(ai2d), 1 / 4),
    "realworldqa": QuestionSet(_LAB + "RealWorldQA", "default", "test", 765, each(realworldqa), 1 / 6),
    "blink": QuestionSet("BLINK-Benchmark/BLINK", None, "val", 1901, blink, 3 / 8),
    "mathvista": QuestionSet("AI4Math/MathVista", "default", "testmini", 1000, each(mathvista), 1 / 8),
    "chartqa": QuestionSet(_LAB + "ChartQA", "default", "test", 2500, each(chartqa), 0),
    "docvqa_val": QuestionSet(_LAB + "DocVQA", "DocVQA", "validation", 5349, each(docvqa), 0),
    "infovqa_val": QuestionSet(_LAB + "DocVQA", "InfographicVQA", "validation", 2801, each(infovqa), 0),
    "textvqa_val": QuestionSet(_LAB + "textvqa", "default", "validation", 5000, each(textvqa), 0),
    "ocrbench": QuestionSet("echo840/OCRBench", "default", "test", 1000, each(ocrbench), 0),
    "pope": QuestionSet(_LAB + "POPE", "default", "test", 9000, each(pope), 1 / 2),
    "mme": QuestionSet(_LAB + "MME", "default", "test", 2374, mme, 10 * (50 + 25)),
    "hallusionbench": QuestionSet(
        _LAB + "HallusionBench", "default", "image", 951, each(hallusionbench), (1 / 2 + 1 / 4 + 1 / 4) / 3
    ),
    "gqa": QuestionSet(_LAB + "GQA", "testdev_balanced_instructions", "testdev", 12578, each(gqa), 0),
    "videomme": QuestionSet("lmms-eval/Video-MME", "videomme", "test", 2700, each(videomme), 1 / 4),
}
GQA_IMAGES = [{"id": f"n{n}", "image": picture(n)} for n in range(20)]


@cache
def videos():
    return {f"-Fj_{n}.mp4": video_bytes([50 * n] * 8, size=(16, 16)) for n in range(4)}


def parquet(rows):
    """As `datasets` writes it: an image column has its type even where all its cells are empty."""
    import pyarrow.parquet

    image = pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()})
    images = [name for name in _IMAGE_COLUMNS if not isinstance(rows[0].get(name, ""), str)]
    columns = {
        name: pyarrow.array([row[name] for row in rows], image if name in images else None)
        for name in rows[0]
    }
    features = {"info": {"features": {name: {"_type": "Image"} for name in images}}}
    stream = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.table(columns, metadata={"huggingface": json.dumps(features)}), stream
    )
    return stream.getvalue()


def repositories(count=None):
    """The files of each Hub repository, with so many rows for a task, or else with as many as it really has."""
    configs = {each.repository: {} for each in SETS.values()}
    configs[_LAB + "GQA"]["testdev_balanced_images", "testdev"] = GQA_IMAGES
    for each in SETS.values():
        for row in each.rows(count or each.real_count):
            name = each.config or row["sub_task"].replace(" ", "_")
            configs[each.repository].setdefault((name, each.split), []).append(row)
    files = {
        repository: files_of_configs({key: parquet(rows) for key, rows in tables.items()})
        for repository, tables in configs.items()
    }
    archives = {number: {"data/other.mp4": b"x"} for number in range(1, 21)}
    for number, (name, content) in zip((1, 1, 2, 20), videos().items(), strict=True):
        archives[number][f"data/{name}"] = content
    for number, members in archives.items():
        files["lmms-eval/Video-MME"][f"videos_chunked_{number:02}.zip"] = zip_bytes(
            members, zipfile.ZIP_STORED
        )
    return files


def local_task(name, count, **keys):
    """A task file that points the built-in task at so many of these rows."""
    rows, pictures = SETS[name].rows(count), {row["id"]: row["image"] for row in GQA_IMAGES}
    write(
        "rows.parquet",
        parquet([row | {"image": pictures[row["imageId"]]} for row in rows] if name == "gqa" else rows),
    )
    for file, content in videos().items() if name == "videomme" else ():
        write(file, content)
    dataset = {"path": "rows.parquet"} | dict.fromkeys(["name", "split", "rows", "media_root"])
    return write_yaml("mine", include=name, task="mine", dataset=dataset, **keys)
