"""Deep images and tagged clips reach a model in their own colours, and only they get new cache keys."""

import hashlib
import io
from pathlib import Path

import av
import numpy
import pytest
from PIL import Image

from support.fakes import embedding, saying
from support.files import write, write_task
from vl_tasks import UsageError, evaluate
from vl_tasks._base.files import hash_value
from vl_tasks._types.media import Media
from vl_tasks._types.video import Clip

LEVELS = numpy.array([[0, 1, 64], [128, 200, 255]])


def shown(pixels, name="a.tif"):
    Image.fromarray(pixels).save(name)
    model = saying("a")
    evaluate(model, write_task("t", "vqa", [{"image": name, "question": "?", "answers": "a"}]))
    return model.inputs[0]


def hash_of(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()[:32]


@pytest.mark.parametrize(
    ("name", "pixels", "keeps_its_key"),
    [
        ("a.tif", (LEVELS / 255).astype("float32"), False),
        ("a.pfm", (LEVELS / 255).astype("float32"), False),
        ("a.tif", (LEVELS * 257).astype("float32"), False),
        ("a.tif", LEVELS.astype("int32"), False),
        ("a.tif", (LEVELS + 0.3).astype("float32"), True),
        ("a.tif", (LEVELS * 257).astype("int32"), True),
        ("a.tif", (LEVELS * 257).astype("uint16"), True),
        ("a.png", (LEVELS * 257).astype("uint16"), True),
        ("a.tif", LEVELS.astype("uint8"), True),
    ],
)
def test_a_deep_image_is_its_plain_twin(caplog, name, pixels, keeps_its_key):
    item = shown(pixels, name)
    assert (numpy.asarray(item.image) == LEVELS[..., None]).all()
    assert (item.image_key == hash_of(name)) == keeps_its_key
    assert "nearly black" not in caplog.text


@pytest.mark.parametrize("values", [[-1, 1], [0, numpy.nan], [0, 1e9]])
def test_floats_on_no_known_scale_are_refused(values):
    with pytest.raises(UsageError, match=r"a\.tif: its values run from"):
        shown(numpy.array([values], "float32"))


@pytest.mark.parametrize("pixels", [(LEVELS * 16).astype("uint16"), (LEVELS / 50).astype("float32")])
def test_an_image_that_uses_little_of_its_range_is_pointed_out(cli, caplog, pixels):
    shown(pixels)
    assert "a.tif uses under a sixteenth" in caplog.text
    assert "nearly black" in cli("validate t.yaml").succeeded().err


def test_a_label_map_need_fit_no_scale(cli):
    Image.fromarray(numpy.tile(numpy.array([-1, 0], "int32"), (100, 100))).save("map.tif")
    rows = [{"image": "a.png", "label_map": "map.tif"}]
    write_task("t", "semantic_segmentation", rows, classes=["a"], first_label=0, unlabelled=-1)
    assert not cli("--tasks t.yaml --model random --skip_unreadable").results()["partial"]["t"]
    cli("validate t.yaml").succeeded()


COLOUR = (40, 190, 60)
RED_AND_BLUE_WEIGHTS = {"bt709": (0.2126, 0.0722), "bt2020nc": (0.2627, 0.0593), "bt470bg": (0.299, 0.114)}
TAGS = {"bt709": 1, "bt2020nc": 9, "bt470bg": 5}


def clip_bytes(matrix, is_full, codec, is_tagged=True):
    """The planes come from the standards' formulas, and not from FFmpeg's converter."""
    (red, green, blue), (of_red, of_blue) = numpy.array(COLOUR) / 255, RED_AND_BLUE_WEIGHTS[matrix]
    luma = of_red * red + (1 - of_red - of_blue) * green + of_blue * blue
    chroma = [(blue - luma) / (2 - 2 * of_blue), (red - luma) / (2 - 2 * of_red)]
    levels = [
        255 * luma if is_full else 16 + 219 * luma,
        *(128 + (255 if is_full else 224) * c for c in chroma),
    ]
    planes = numpy.repeat(numpy.round(levels), [1024, 256, 256]).astype("uint8").reshape(48, 32)
    stream = io.BytesIO()
    with av.open(stream, "w", format="matroska") as container:
        video = container.add_stream(codec, rate=10, width=32, height=32, options={"crf": "1"})
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        for each in (video.codec_context, frame) if is_tagged else ():
            each.colorspace, each.color_range = TAGS[matrix], 2 if is_full else 1
        container.mux([*video.encode(frame), *video.encode()])
    return stream.getvalue()


@pytest.mark.parametrize(
    ("clip", "keeps_its_key"),
    [
        (("bt709", False, "libx264"), False),
        (("bt709", True, "libx264"), False),
        (("bt2020nc", False, "libx264"), False),
        (("bt709", True, "libvpx-vp9"), False),
        (("bt470bg", True, "libvpx-vp9"), False),
        (("bt470bg", False, "libx264"), True),
        (("bt470bg", False, "libx264", False), True),
    ],
    ids=str,
)
def test_a_clip_is_decoded_by_its_own_matrix(clip, keeps_its_key):
    file, model = write("a.mkv", clip_bytes(*clip)), embedding(lambda _: [1.0, 0.5])
    evaluate(model, write_task("t", "retrieval", [{"video": "a.mkv", "captions": ["green"]}], frames=1))
    [image] = [item.image for item in model.inputs if item.image]
    assert image.getpixel((9, 9)) == pytest.approx(COLOUR, abs=3)
    released_key = hash_value([hash_of(file), 1, 0.0, None])
    assert (Clip(Media("a.mkv", file), frames=1).key == released_key) == keeps_its_key
