"""Every sort of image reaches the model upright and in RGB."""

import io

import numpy
import pytest
from PIL import Image, ImageOps

from support import fakes
from support.files import (
    foil_task,
    grounding_rows,
    grounding_task,
    image_bytes,
    write,
)
from vl_tasks import evaluate


def seen_by_the_model(content):
    write("0.png", content)
    model = fakes.saying()
    line = evaluate(model, grounding_task(rows=[grounding_rows(1)[0] | {"box": [0, 0, 1, 1]}]))["samples"][
        "boxes"
    ][0]
    image = model.inputs[0].image
    assert (image.mode, list(image.size)) == ("RGB", line["details"]["image_size"])
    return image


def saved(image, format="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "pixel"),
    [
        (saved(Image.new("L", (1, 1), 90)), (90, 90, 90)),
        (saved(Image.new("RGBA", (100, 1), (0, 0, 0, 0))), (255, 255, 255)),
        (saved(Image.new("RGBA", (4, 4), (9, 8, 7, 255))), (9, 8, 7)),
        (saved(Image.new("RGB", (4, 4), (255, 0, 0)).convert("P")), (255, 0, 0)),
        (saved(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "TIFF"), (255, 0, 0)),
        (saved(Image.fromarray(numpy.full((4, 4), 0x8000, numpy.uint16))), (128, 128, 128)),
        (
            saved(Image.new("RGB", (8, 8), "white"), "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
            (255, 255, 255),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_every_mode_becomes_rgb(content, pixel):
    assert seen_by_the_model(content).getpixel((0, 0)) == pixel


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_upright_as_pillow_does(orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.open(io.BytesIO(image_bytes(size=(40, 20)))), format, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    seen = seen_by_the_model(content)
    assert (seen.size, seen.tobytes()) == (expected.size, expected.tobytes())
    assert ImageOps.exif_transpose(seen).tobytes() == seen.tobytes()


@pytest.mark.parametrize("content", [image_bytes(format="JPEG")[:-300], b"no image"])
def test_an_unreadable_image_is_named_and_finished_work_is_kept(cli, content):
    task = foil_task()
    write("2.png", content)
    cli(f"--tasks {task} --model random --batch_size 2").failed_with("row 3 (id 2)", "2.png")
    cli(f"data {task}").failed_with("2.png")
    write("2.png", image_bytes())
    assert cli(f"--tasks {task} --model random").results()["requests"]["pairs"] == {
        "computed": 2,
        "reused": 4,
    }
