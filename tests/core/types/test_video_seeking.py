"""A long clip gives the frames of a full decode, at the cost of a few stretches."""

import io
import random
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy
import pytest

from support import fakes
from support.files import write, write_task
from vl_tasks import UsageError, evaluate
from vl_tasks._base import files
from vl_tasks._types import video, video_seeking, video_times
from vl_tasks.types import Clip, Media

FRAMES, GROUP = 1200, 20
RATE = Fraction(12000, 1001)
X264 = {"x264-params": f"keyint={GROUP}:scenecut=0:bframes=3:b-adapt=0", "preset": "veryfast"}
OPEN_GROUPS = X264 | {"x264-params": X264["x264-params"] + ":open-gop=1"}
STEADY = range(FRAMES)
UNSTEADY = numpy.cumsum(random.Random(0).choices([1, 1, 2, 7], k=FRAMES)).tolist()
CLIPS = {
    "B-frames.mp4": {},
    "open groups.mp4": {"options": OPEN_GROUPS},
    "edit list.mp4": {"times": range(-33, FRAMES - 33)},
    "late start.mp4": {"times": range(25, FRAMES + 25)},
    "variable rate.mp4": {"times": UNSTEADY},
    "one gap.mp4": {"times": [n + 5 * (n > 700) for n in STEADY]},
    "sound.mp4": {"has_sound": True, "flags": "faststart"},
    "fragments.mp4": {"flags": "frag_keyframe+empty_moov"},
    "open groups.mkv": {"options": OPEN_GROUPS},
    "variable rate.mkv": {"times": UNSTEADY},
    "vp8.webm": {"codec": "libvpx", "options": {"g": str(GROUP), "deadline": "realtime"}},
    "open groups.avi": {"options": OPEN_GROUPS},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"g": str(GROUP), "bf": "2"}},
    "no index.ts": {},
}
FORMATS = {"mkv": "matroska", "ts": "mpegts"}


def encode(path, times=STEADY, codec="libx264", options=X264, flags=None, has_sound=False):
    format = FORMATS.get(path.suffix[1:], path.suffix[1:])
    ground = numpy.random.default_rng(0).integers(0, 255, (24, FRAMES + 16), numpy.uint8)
    with av.open(str(path), "w", format, options={"movflags": flags} if flags else {}) as container:
        sound = container.add_stream("mp2", rate=16000, layout="mono") if has_sound else None
        stream = container.add_stream(
            codec, rate=RATE, width=16, height=16, options=options | {"threads": "1"}
        )
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(ground[:, index : index + 16].copy(), "yuv420p")
            frame.pts = time
            container.mux(stream.encode(frame))
            if sound:
                silence = av.AudioFrame.from_ndarray(numpy.zeros((1, 1400), numpy.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 16000, 1400 * index
                container.mux(sound.encode(silence))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="session")
def clip_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return cache(lambda name: encode(folder / name, **CLIPS[name]))


@pytest.fixture
def work(monkeypatch):
    """Counts the full passes, the passes over all packets, and the packets that are read by seeking."""
    counts = {"full passes": 0, "packet passes": 0, "packets": 0, "decoded": 0}

    def count(owner, name, label, of_items=False):
        original = getattr(owner, name)

        def each_call(*arguments):
            counts[label] += 1
            return original(*arguments)

        def each_item(*arguments):
            for item in original(*arguments):
                counts[label] += 1
                yield item

        monkeypatch.setattr(owner, name, each_item if of_items else each_call)

    count(video, "_sample_in_a_full_pass", "full passes")
    count(video_seeking._Seeker, "_read_every_stamp", "packet passes")
    count(video_seeking._Seeker, "_packets_from", "packets", of_items=True)
    count(video_seeking, "frame_packets", "packets", of_items=True)
    count(video_seeking._Seeker, "_packets_at", "decoded", of_items=True)
    return counts


def load(path, frames=8, window=(0, None)):
    return Clip(Media(path.name, path, is_video=True), frames, window).load_with_times()


@pytest.mark.parametrize("name", CLIPS)
def test_a_long_clip_gives_the_frames_and_times_of_a_full_decode(clip_file, work, name):
    with av.open(str(clip_file(name))) as container:
        every = list(container.decode(video=0))
    times = video_times.packet_times(clip_file(name))
    assert len(times) == len(every)
    windows = [
        (8, (0, None)),
        (1, (0, 1)),
        (5, (96.9, None)),
        (45, (30, 33.8)),
        (7, (61.3, 61.6)),
        (3, (0, 0.2)),
    ]
    for frames, window in [*windows, (4, (times[-3] - times[0], None))]:
        clip, indices = (
            load(clip_file(name), frames, window),
            video_times.sampled_indices(times, frames, window),
        )
        assert (clip.indices, clip.frame_count) == (indices, len(every))
        assert numpy.array_equal(clip.frames, [every[index].to_image() for index in indices])
        expected = [*(times[index] - times[0] for index in indices), video_times.duration_of(times)]
        assert [*clip.times, clip.duration] == pytest.approx(expected, abs=1e-9)
    assert bool(work["full passes"]) == (name == "no index.ts")
    assert bool(work["packet passes"]) == (name == "variable rate.mkv")


@pytest.mark.parametrize("name", ["open groups.mp4", "variable rate.mp4", "open groups.mkv", "mpeg4.avi"])
def test_a_frame_costs_the_packets_of_its_own_stretch(clip_file, work, name):
    load(clip_file(name), frames=2)
    assert work["full passes"] == 0
    assert 0 < work["decoded"] <= 2 * 3 * GROUP
    assert work["packets"] <= FRAMES / 4


@pytest.mark.parametrize("name", ["sound.mp4", "open groups.mkv", "vp8.webm", "mpeg4.avi"])
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_a_long_clip_that_is_cut_off_is_refused(clip_file, name, share):
    content = clip_file(name).read_bytes()
    with pytest.raises(UsageError, match="cut off"):
        load(write(name, content[: int(len(content) * share)]), window=(0, 5))


def damaged(clip_file, seconds):
    content = bytearray(clip_file("B-frames.mp4").read_bytes())
    with av.open(io.BytesIO(content)) as container:
        for packet in container.demux(video=0):
            if packet.size and abs(packet.pts * packet.time_base - seconds) < 1:
                content[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    return write("damaged.mp4", bytes(content))


def test_damage_is_refused_where_a_frame_rests_on_it_and_by_skip_unreadable_anywhere(clip_file):
    with pytest.raises(UsageError, match="cannot read the video"):
        load(damaged(clip_file, 50), frames=1)
    whole, elsewhere = clip_file("B-frames.mp4"), damaged(clip_file, 20)
    assert load(elsewhere, frames=1).frames == load(whole, frames=1).frames
    task = write_task(
        "t", "retrieval", [{"video": str(each), "captions": "it"} for each in (whole, elsewhere)]
    )
    results = evaluate(fakes.embedding(lambda _: [1.0]), task, skip_unreadable=True)
    assert results["n-samples"]["t"]["effective"] == 1


def test_a_large_video_is_hashed_once_until_it_changes(clip_file, monkeypatch):
    hashed, hash_file = [], files.hash_file
    monkeypatch.setattr(files, "hash_file", lambda path: hashed.append(path.name) or hash_file(path))
    content = clip_file("B-frames.mp4").read_bytes() + (1 << 22).to_bytes(4) + b"free" + bytes((1 << 22) - 8)
    task = write_task("t", "retrieval", [{"video": str(write("a.mp4", content)), "captions": "it"}])
    assert [evaluate("random", task)["requests"]["t"]["computed"] for _ in range(2)] == [2, 0]
    assert Media("a", Path("a.mp4"), is_video=True).key == hash_file(Path("a.mp4"))[:32]
    assert hashed == ["a.mp4"]
    write("a.mp4", content[:-1] + b"x")
    assert evaluate("random", task)["requests"]["t"]["computed"] == 1
