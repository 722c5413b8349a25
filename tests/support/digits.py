"""A task on scikit-learn's handwritten digits."""

import io

from PIL import Image
from sklearn.datasets import load_digits

from support.files import parquet_bytes, write, write_yaml

DIGITS = load_digits()

TRAIN = 1200

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def digits_task(kind, test_labels=DIGITS.target[TRAIN:], **keys):
    def row(pixels, label, split):
        stream = io.BytesIO()
        Image.fromarray((15 * pixels).astype("uint8")).save(stream, "PNG")
        return {"image": stream.getvalue(), "label": int(label), "split": split}

    labels, splits = [*DIGITS.target[:TRAIN], *test_labels], ["train"] * TRAIN + ["test"] * len(test_labels)
    write("digits.parquet", parquet_bytes(list(map(row, DIGITS.images, labels, splits))))
    dataset, train = (
        {"path": "digits.parquet", "filter": "split == 'test'"},
        {"dataset": {"filter": "split == 'train'"}},
    )
    return write_yaml(kind, task=kind, kind=kind, dataset=dataset, train=train, classes=WORDS, **keys)
