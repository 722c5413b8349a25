"""Writes tables and workbooks, and the tasks that read them."""

import csv
import io

import openpyxl

from support.files import image_bytes, write, write_yaml
from vl_tasks import evaluate

HEADER = ["image", "question", "answers"]


def task(file, kind="vqa", options=None, **keys):
    write("a.png", image_bytes())
    dataset = {"path": str(file), "options": options or {}}
    return write_yaml("t", task="t", kind=kind, dataset=dataset, **keys)


def answers_in(file, **keys):
    return [line["target"]["answers"] for line in evaluate("random", task(file, **keys))["samples"]["t"]]


def table(rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return stream.getvalue()


def workbook(name="rows.xlsx", formats=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for address, number_format in (formats or {}).items():
            sheet[address].number_format = number_format
    book.save(name)
    return name
