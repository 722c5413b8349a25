"""Valid inputs for the targets of `fuzz.py` to start from, and the pieces that their grammars are made of."""

import base64
import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy
from PIL import Image

ANSWER_PIECES = (
    *("<loc_0>", "<loc_999>", "<loc_", "<loc0512>", "<seg001>", "<patch_index_0044>", "<poly>", "</poly>"),
    *("<sep>", "</s>", "<ref>", "<phrase>", '"label": "', '{"answer": ', '"bbox_2d": ', '"box_2d": '),
    *("[1, 2, 3, 4]", "(1,2),", "0.5", "1e999", "NaN", "9" * 5000, "[" * 2000, "answer is ", "yes", "\ud800"),
    *("٣", "²", "\u2028", "\\u0000", "null", "'a'", "\\N{", "<think>", "</think>", "\\boxed{", "Answer: "),
)
JSON_PIECES = (
    *("null", "true", "[]", "{}", '""', "-1", "0.5", "1e308", "NaN", "Infinity", "9" * 400, "2000000000"),
    *(
        "13377",
        "178956970",
        "16777216",
        "-40000, -40000, 40000, 40000, " * 40,
        "[0, 0, 9, 0, 9, 9]",
        "²",
        "٣",
    ),
    *('"counts"', '"size"', '"iscrowd": 1, ', '"category"', '"bbox"', '"segmentation"', "\\ud800", "\\u0000"),
    *('"details": {"image_size": [9, 9]}, ', '"details": {"token_logprobs": [[0, -1]]}, ', '"inputs": {}, '),
)
XML_PIECES = (
    *("XFD1048576", "A0", "4294967295", "99999999999", "-1", "1e308", "NaN", "2958466", "&#0;", "&amp;", "é"),
    *(
        '<c r="B9"><v>1</v></c>',
        '<row r="7">',
        "</row>",
        "<f>1/0</f>",
        ' t="e"',
        ' t="d"',
        ' t="s"',
        ' s="1"',
    ),
    *('<mergeCells><mergeCell ref="A1:XFD1048576"/></mergeCells>', "<![CDATA[1]]>", "<!-- -->", "_x000D_"),
)
YAML_PIECES = (
    *("&a ", "*a", "<<: ", "!!binary ", "? ", "null", ".nan", "1e999", "9" * 5000, "2024-13-01", "[]", "{}"),
    *(
        "{{ ",
        " }}",
        "{% for a in range(99999) %}",
        "{% endfor %}",
        " | center(9000000000)",
        " ** 99999",
        " * 9",
    ),
    *("${n}", "\ninclude: task.yaml", "\ncolumns: ", "\nparser: ", "\nmetrics: ", "\ngeneration: ", '"\\0"'),
    *(
        "\nlocal_layouts: ",
        "\ntranslations: ",
        "\ntrain: ",
        "options: ",
        "format: ",
        "media_root: ",
        "é",
        "~",
    ),
    *(
        "https://host.invalid/a.csv",
        "member: ",
        "local: ",
        "file: ",
        "files: ",
        "split: ",
        "encoding: ",
        "names: ",
    ),
)

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORKBOOK = {
    "xl/worksheets/sheet1.xml": f'<worksheet {_MAIN}><dimension ref="A1:C3"/><sheetData><row r="1">'
    '<c r="A1" t="s"><v>0</v></c><c r="B1" t="s"><v>1</v></c><c r="C1" t="inlineStr"><is><t>x</t></is></c></row>'
    '<row r="2"><c r="A2"><v>2</v></c><c r="B2" s="1"><v>45000.5</v></c><c r="C2" t="b"><v>1</v></c></row>'
    '<row><c t="str"><f>A1</f><v>[1, 2]</v></c><c s="2"><v>0.5</v></c></row></sheetData></worksheet>',
    "xl/sharedStrings.xml": f'<sst {_MAIN} count="2" uniqueCount="2"><si><t>id</t></si>'
    "<si><r><t>out</t></r><r><t>put</t></r></si></sst>",
    "xl/styles.xml": f'<styleSheet {_MAIN}><numFmts count="1"><numFmt numFmtId="164" formatCode="[h]:mm"/>'
    '</numFmts><cellXfs count="3"><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>',
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><workbookPr date1904="0"/><sheets>'
    '<sheet name="rows" sheetId="1" state="visible" r:id="rId1"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="rId1" Type="{_RELATIONS}/worksheet" '
    'Target="worksheets/sheet1.xml"/></Relationships>',
    "_rels/.rels": f'<Relationships><Relationship Id="rId1" Type="{_RELATIONS}/officeDocument" '
    'Target="xl/workbook.xml"/></Relationships>',
}
XML_VALUE = re.compile(r'(?<==")[^"]*|(?<=<[vtf]>)[^<]*')
FIRST_VALUE = 32
"""The number of the first value in `WORKBOOK`, clear of the line feed that parts the edits."""

_TRIANGLE = [[0, 0, 9, 0, 9, 9]]
_RUNS = {"size": [10, 20], "counts": [15, 5, 180]}
_ROW = {"id": 1, "image": "a.png", "width": 20, "height": 10}
_CATEGORIES = [{"id": 0, "name": "cat"}, {"id": 1, "name": "cat"}]
_RESULT = {"image_id": 1, "file_name": "a.png", "category_id": 1, "score": 0.5}
ROWS: list[tuple[dict[str, object], object, object]] = [
    (
        {"kind": "detection"},
        [_ROW | {"categories": ["cat", "dog"], "objects": {"bbox": [[1, 2, 3, 4]], "category": ["dog"]}}],
        [_RESULT | {"bbox": [1, 2, 3, 4]}],
    ),
    (
        {"kind": "detection", "iou_type": "segm", "dataset": {"path": "rows.json", "format": "coco"}},
        {
            "images": [{"id": 1, "file_name": "a.png", "width": 20, "height": 10}],
            "categories": _CATEGORIES,
            "annotations": [
                {"image_id": 1, "category_id": 1, "iscrowd": 0, "area": 5, "segmentation": _RUNS}
            ],
        },
        [_RESULT | {"segmentation": _TRIANGLE}],
    ),
    (
        {"kind": "detection", "parser": "xyxy_1000"},
        [_ROW | {"categories": _CATEGORIES, "objects": [{"category_id": 1, "bbox": [1, 2, 3, 4]}]}],
        [{"id": 1, "output": "cat [1, 2, 3, 4]", "details": {"token_logprobs": [[5, -1]]}}],
    ),
    (
        {"kind": "referring_segmentation"},
        [_ROW | {"expression": "it", "mask": _TRIANGLE}],
        [{"id": 1, "output": _RUNS}],
    ),
    (
        {"kind": "classification"},
        [_ROW | {"label": "1.0"}, _ROW | {"id": 2, "label": "-1"}],
        [{"id": 1, "output": 0}, {"id": 2, "output": {"classes": [1, 0], "scores": [2, 1]}}],
    ),
    (
        {"kind": "vqa"},
        [_ROW | {"question": "?", "answers": "[0, 1]"}],
        [{"question_id": 1, "answer": 2.0, "image": "b/a.jpg"}],
    ),
]

_TASKS = (
    "task: t\nkind: vqa\ndataset: rows.jsonl\nprompt: '{{ question | upper }}'\nmetrics: [exact_match]\n"
    "parser: {name: regex, pattern: '(a+)b'}\ngeneration: {max_new_tokens: 5, until: [x]}\n",
    "task: t_${n}\nexpand: {n: [1, 2]}\ninclude: base.yaml\ndataset: {filter: 'width > ${n}', rows: 1}\n",
    "task: t\nkind: grounding\nbox_format: xywh\nmetrics: [accuracy@0.5]\n"
    "dataset: {path: rows.jsonl, unnest: answers}\ncolumns: {expression: answers, box: '{{ [1, 2, width, 4] }}'}\n",
    "task: t\nkind: classification\nclasses: {a: cat, b: dog}\ntemplates: ['a {c}']\n"
    "dataset: {path: rows.csv, format: csv, options: {delimiter: ',', names: [image, label], quotes: false}}\n",
    "task: t\nkind: detection\naliases: {kitten: cat}\ndataset: {path: rows.jsonl, options: {encoding: utf-8}}\n"
    """columns: {categories: '{{ ["cat"] }}', objects: '[]'}\n""",
    "task: t\nkind: captioning\ndataset: {path: book.xlsx, options: {sheet: rows}}\n"
    "columns: {image: id, references: [output, x]}\n",
    "group: g\ntasks: [base.yaml]\naggregate: {metric: exact_match}\n",
)


def answers() -> Iterator[bytes]:
    yield b'[{"label": "cat", "bbox_2d": [1, 2, 30, 40]}]'
    yield b"cat<loc_1><loc_2><loc_30><loc_40><loc_5><loc_60>"
    yield b"Option A is wrong.\n**Answer: (B)**"


def tables() -> Iterator[bytes]:
    yield b'\0A title\n\nid,answers,box\n1,"[""a"", ""b""]","[1, 2, 3, 4]"\n2,2.0,"1 2\n3 4"\n'
    yield b'\0image\tquestion\na.png\t"Stop\nb.png\t24"\n'
    yield b'\0{"id": 1, "answers": "[0, 1]", "mask": [[0, 0, 9, 0, 9, 9]]}\n'


def _workbook() -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in WORKBOOK.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbooks() -> Iterator[bytes]:
    yield from (bytes([number]) + part.encode() for number, part in enumerate(WORKBOOK.values()))
    yield b"\xff" + _workbook()
    values = XML_VALUE.findall("".join(WORKBOOK.values()))
    yield from (b"v" + bytes([number]) + value.encode() for number, value in enumerate(values, FIRST_VALUE))


def masks() -> Iterator[bytes]:
    text = {"size": [10, 20], "counts": "?5d5"}
    for lines in (
        ([20, 10], _TRIANGLE, _RUNS, text),
        ([4000, 3000], [[1, 2], [900, 2], [5, 2000.5]], _TRIANGLE),
    ):
        yield "\n".join(map(json.dumps, lines)).encode()


def _image(dtype: str, white: int, format: str) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(numpy.linspace(0, white, 6).reshape(2, 3).astype(dtype)).save(stream, format)
    return stream.getvalue()


def images() -> Iterator[bytes]:
    yield from (_image("float32", 1, "TIFF"), _image("float32", 255, "PPM"), _image("int32", 255, "TIFF"))
    yield from (_image("uint16", 4095, "PNG"), _image("uint16", 65535, "TIFF"))


def rows() -> Iterator[bytes]:
    Path("a.png").write_bytes(_image("uint8", 255, "PNG"))
    for number, (_, dataset, predictions) in enumerate(ROWS):
        yield bytes([number]) + f"{json.dumps(dataset)}\n\n{json.dumps(predictions)}".encode()
    embedded = {
        "image": base64.b64encode(Path("a.png").read_bytes()).decode(),
        "expression": "it",
        "mask": [],
    }
    yield b"\3" + f'{json.dumps([embedded])}\n\n[{{"id": 0, "output": []}}]'.encode()


def tasks() -> Iterator[bytes]:
    Path("rows.jsonl").write_text(json.dumps(_ROW | {"question": "?", "answers": ["a", "b"]}))
    Path("rows.csv").write_text("a.png,a\nb.png,b\n")
    Path("book.xlsx").write_bytes(_workbook())
    Path("base.yaml").write_text("task: base\nkind: vqa\ndataset: {path: rows.jsonl}\n")
    yield from (each.encode() for each in _TASKS)
