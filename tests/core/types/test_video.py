"""Sampled frames against a full decode, odd clips, and one decoding for each video."""

import os
import struct
import subprocess
import sys
from fractions import Fraction

import av
import numpy
import pytest

from support import fakes
from support.files import video_bytes, write, write_task
from vl_tasks import UsageError, evaluate
from vl_tasks._types.video import Clip

RAMP = range(0, 200, 5)


def frames_of(content, name="a.mp4", **keys):
    model = fakes.embedding(lambda _: [1.0])
    model.embeds = ("video",)
    evaluate(
        model, write_task("t", "retrieval", [{"video": str(write(name, content)), "captions": "it"}], **keys)
    )
    [frames] = (item.video for item in model.inputs if item.video)
    return frames


def indices(frames):
    return [round(frame.getpixel((40, 30))[0] / 5) for frame in frames]


@pytest.mark.parametrize(
    ("format", "codec"),
    [
        ("mp4", "libx264"),
        ("avi", "libx264"),
        ("matroska", "libx264"),
        ("mpegts", "libx264"),
        ("webm", "libvpx-vp9"),
    ],
)
def test_the_middle_frame_of_each_span_is_taken_with_or_without_a_frame_count(format, codec):
    assert indices(frames_of(video_bytes(RAMP, format=format, codec=codec), frames=4)) == [5, 15, 25, 35]


def test_the_task_sets_the_window():
    assert indices(frames_of(video_bytes(RAMP), frames=2, start=1, end=3)) == [15, 25]
    assert indices(frames_of(video_bytes(RAMP), frames=2, end=30)) == [10, 30]
    with pytest.raises(UsageError, match=r"a\.mp4: it ends after 4\.0 s"):
        frames_of(video_bytes(RAMP), start=5)


def test_a_variable_frame_rate_is_sampled_by_time():
    times = [*range(30), *range(30, 130, 10)]
    assert indices(frames_of(video_bytes(RAMP, times=times), frames=4)) == [16, 31, 35, 38]


@pytest.mark.parametrize(("levels", "expected"), [([0, 50, 100], [0, 10, 20, 20, 20]), ([50], [10] * 5)])
def test_a_short_clip_repeats_its_last_frame(levels, expected):
    assert indices(frames_of(video_bytes(levels), frames=5)) == expected


def test_a_rotated_clip_is_turned_upright():
    content, upright = video_bytes(RAMP), struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    at = content.index(upright, content.index(b"tkhd"))
    # The matrix that a phone writes for a portrait clip: show it turned clockwise by a quarter.
    turned = (
        content[:at] + struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30) + content[at + 36 :]
    )
    [frame] = frames_of(turned, frames=1)
    assert frame.size == (48, 64)
    assert frame.getpixel((44, 4))[0] > 240 > frame.getpixel((4, 4))[0]


@pytest.mark.parametrize(
    "content",
    [
        b"no video",
        video_bytes(RAMP)[:-900],
        video_bytes(RAMP, format="avi")[:-2500],
        video_bytes(RAMP, format="matroska")[:-900],
        b"ffconcat version 1.0\nfile other.mp4\n",
    ],
    ids=["text", "cut mp4", "cut avi", "cut mkv", "playlist"],
)
def test_a_broken_clip_is_named(content):
    write("other.mp4", video_bytes(RAMP))
    with pytest.raises(UsageError, match=r"row 1 \(id 0\): cannot read the video .*a\.mp4"):
        frames_of(content)


@pytest.mark.slow
def test_real_clips_give_the_frames_of_a_full_decode(shared):
    clips = sorted((shared / "data" / "msvd" / "YouTubeClips").iterdir())
    for path in clips:
        with av.open(str(path)) as container:
            every = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        expected = [every[int((k + Fraction(1, 2)) * len(every) / 8)] for k in range(8)]
        assert numpy.array_equal(frames_of(path.read_bytes(), "a.avi"), expected)
    assert len(clips) == 5


@pytest.mark.slow
def test_a_ten_minute_clip_takes_the_memory_of_a_one_minute_clip(monkeypatch):
    # The peak is that of a stock process, without the settings that speed the tests up.
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    monkeypatch.delenv("PYTHONPATH")
    program = (
        "import sys, pathlib; from vl_tasks._types import media, video;"
        "video.Clip(media.Media('a', pathlib.Path(sys.argv[1])), 8).load();"
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    if not os.access("/proc/self/status", os.R_OK):
        pytest.skip("reads the peak memory from /proc")
    peaks = []
    for minutes in (1, 10):
        levels = [n % 200 for n in range(300 * minutes)]
        path = write("a.mp4", video_bytes(levels, size=(320, 240), rate=5, preset="superfast"))
        peaks.append(int(subprocess.check_output([sys.executable, "-c", program, path])))
    print("peak KiB", peaks)
    assert peaks[1] < 1.05 * peaks[0]  # keeping every frame would add 600 MB


def test_an_image_model_gets_pooled_frames():
    rows = [{"video": str(write("a.mp4", video_bytes([0, 200]))), "captions": "it"}]
    rows += [
        {"video": str(write(f"{level}.mp4", video_bytes([level] * 2))), "captions": "other"}
        for level in (0, 200)
    ]
    model = fakes.embedding(
        lambda item: [1, 1] if item.text else [50, 0] if item.image.getpixel((40, 30))[0] > 99 else [0, 1]
    )
    results = evaluate(model, write_task("t", "retrieval", rows, frames=2), batch_size=4)
    assert results["samples"]["t"][0]["prediction"]["t2v"] == [1]
    assert max(map(len, model.batches)) == 4
    assert list(results["intervals"]["t"])[:4] == [f"t2v_recall@{k}" for k in (1, 5, 10, 50)]


def test_carebenchs_three_tasks_decode_and_embed_each_video_once(monkeypatch):
    captions = ("caption", "spatial_caption", "temporal_caption")
    rows = [{"video": f"v_{n}.mp4", **{name: f"{name} {n}" for name in captions}} for n in range(4)]
    write("mine/MCG-NJU/CaReBench/json/metadata.json", str(rows).replace("'", '"'))
    for n in range(4):
        write(f"mine/carebench/videos/v_{n}.mp4", video_bytes([40 * n] * 3))
    decoded, load = [], Clip.load_with_times
    monkeypatch.setattr(Clip, "load_with_times", lambda clip: decoded.append(clip.name) or load(clip))
    model = fakes.embedding(lambda _: [1.0])
    results = evaluate(model, "carebench", data_dir="mine")
    assert sorted(decoded) == [row["video"] for row in rows]
    assert sum(item.image is not None for item in model.inputs) == 4 * 32
    assert [each["computed"] for each in results["requests"].values()] == [8, 4, 4]
