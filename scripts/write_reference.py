"""Writes the pages of docs/reference from the code and the task files. A test fails while one is out of date."""

from pathlib import Path

from reference_pages.flags import flags
from reference_pages.python_api import python_api
from reference_pages.task_keys import task_keys
from reference_pages.tasks import catalogue

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
PAGES = {"flags.md": flags, "task-keys.md": task_keys, "python.md": python_api, "catalogue.md": catalogue}

if __name__ == "__main__":
    for name, write in PAGES.items():
        (FOLDER / name).write_text(write(), encoding="utf-8")
