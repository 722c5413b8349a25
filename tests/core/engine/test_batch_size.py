"""The automatic batch size grows while the device has room, shrinks when it has none, and recovers."""

import random

import pytest

from support.files import grounding_rows, grounding_task, image_bytes, write
from vl_tasks import Model, evaluate


class Limited(Model):
    """Holds `capacity` pixels at once, with each image of a batch padded to its largest."""

    def __init__(self, capacity):
        self.capacity, self.widths, self.shortages = capacity, [], 0

    def generate(self, batch):
        if len(batch) * max(item.image.width * item.image.height for item in batch) > self.capacity:
            self.shortages += 1
            raise MemoryError
        self.widths.append(len(batch))
        return [item.prompt for item in batch]


def _task(count, large=()):
    """Images of 100 pixels, and some of 1,600. The rows' prompts are equally long, so they run in order."""
    rows = [row | {"expression": f"{number:04}"} for number, row in enumerate(grounding_rows(count))]
    for number, row in enumerate(rows):
        write(row["image"], image_bytes(number, size=(40, 40) if number in large else (10, 10)))
    return grounding_task(rows=[row | {"box": [1, 1, 5, 5]} for row in rows], prompt="{{ expression }}")


def _run(model, task, **flags):
    outputs = [line["output"] for line in evaluate(model, task, **flags)["samples"]["boxes"]]
    assert outputs == [f"{number:04}" for number in range(len(outputs))]
    assert sum(model.widths) == len(outputs)
    return model


@pytest.fixture(autouse=True)
def _no_device_memory(monkeypatch):
    monkeypatch.setattr("vl_tasks._engine.executor.free_device_memory", lambda: None)


@pytest.fixture
def roomy_device(monkeypatch):
    monkeypatch.setattr("vl_tasks._engine.executor.device_has_room", lambda device: True)


def test_it_recovers_after_one_large_image():
    model = _run(Limited(1600), _task(96, large={0}))
    assert model.widths[0] == 1
    assert model.widths[-4:] == [16] * 4


def test_it_grows_while_the_device_has_room(roomy_device):
    assert max(_run(Limited(10**6), _task(400)).widths) >= 64


def test_it_does_not_grow_on_a_cpu_or_when_it_is_given(monkeypatch):
    assert set(_run(Limited(10**6), _task(96)).widths) == {16}
    monkeypatch.setattr("vl_tasks._engine.executor.device_has_room", lambda device: True)
    assert set(_run(Limited(10**6), _task(96), batch_size=8).widths) == {8}


def test_it_does_not_grow_when_the_decoded_images_would_fill_the_hosts_memory(roomy_device, monkeypatch):
    monkeypatch.setattr("vl_tasks._engine.executor._MOST_BYTES_TO_DOUBLE", 1000)
    assert set(_run(Limited(10**6), _task(96)).widths) == {16}


def test_a_size_that_never_fits_is_tried_ever_more_rarely():
    model = _run(Limited(400), _task(400))
    assert max(model.widths) == 4
    assert model.shortages <= 6


@pytest.mark.parametrize("seed", range(3))
def test_each_row_is_answered_once_wherever_the_large_images_lie(seed, roomy_device):
    large = set(random.Random(seed).sample(range(120), 6))
    assert _run(Limited(3200), _task(120, large)).shortages


def test_an_image_that_fits_in_no_batch_is_named():
    with pytest.raises(Exception, match=r"3\.png|row 3|id 3|'3'"):
        evaluate(Limited(800), _task(8, large={3}))
