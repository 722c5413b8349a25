"""Times eight frames of an hour-long clip against those of a one-minute clip, and compares them with a full decode.

python benchmarks/video_seeking.py [WIDTH HEIGHT]

A clip of a minute is decoded whole, so it is also timed by seeking, which is the stricter comparison.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import av
import numpy

from vl_tasks._types import video_seeking
from vl_tasks.types import Clip, LoadedVideo, Media

RATE, FRAMES, REPEATS = 25, 8, 5
FORMATS = {"mp4": "mp4", "mkv": "matroska", "avi": "avi"}
# No divisor of the distance between two sampled frames, or they would all lie equally far from a keyframe.
KEYFRAME_EVERY = 107


def write_minute(path: Path, width: int, height: int) -> None:
    """A minute of H.264 with B-frames, which pans over a pattern of blocks."""
    blocks = numpy.random.default_rng(0).integers(0, 255, (height * 3 // 16 + 1, 400), numpy.uint8)
    ground = blocks.repeat(8, axis=0).repeat(8, axis=1)[: height * 3 // 2]
    options = {"preset": "veryfast", "x264-params": f"keyint={KEYFRAME_EVERY}:scenecut=0"}
    with av.open(str(path), "w", FORMATS[path.suffix[1:]]) as container:
        stream = container.add_stream("libx264", rate=RATE, width=width, height=height, options=options)
        for index in range(60 * RATE):
            frame = av.VideoFrame.from_ndarray(ground[:, index : index + width].copy(), "yuv420p")
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_hour(path: Path, minute: Path) -> None:
    """The minute's packets, sixty times over."""
    with av.open(str(path), "w", FORMATS[path.suffix[1:]]) as container, av.open(str(minute)) as first:
        stream = container.add_stream_from_template(first.streams.video[0])
        stream.time_base = first.streams.video[0].time_base
        for repeat in range(60):
            with av.open(str(minute)) as source:
                for index, packet in enumerate(each for each in source.demux(video=0) if each.size):
                    tick = round(1 / (RATE * packet.time_base))
                    shift = repeat * 60 * RATE * tick
                    is_avi = path.suffix == ".avi"
                    packet.pts = shift + (index * tick if is_avi else packet.pts)
                    packet.dts = shift + (index if is_avi else index - 2) * tick
                    packet.stream = stream
                    container.mux(packet)


def timed(path: Path, longest_decoded_whole: float, repeats: int = REPEATS) -> tuple[float, LoadedVideo]:
    times = []
    with patch.object(video_seeking, "LONGEST_DECODED_WHOLE", longest_decoded_whole):
        for _ in range(repeats):
            start = time.perf_counter()
            loaded = Clip(Media(path.name, path, is_video=True), FRAMES).load_with_times()
            times.append(time.perf_counter() - start)
    return statistics.median(times), loaded


def main(width: int = 320, height: int = 180) -> None:
    usual = video_seeking.LONGEST_DECODED_WHOLE
    print("container | minute | minute by seeking | hour | hour in full | ratio | strict ratio | same frames")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in FORMATS:
            minute, hour = Path(folder, f"minute.{suffix}"), Path(folder, f"hour.{suffix}")
            write_minute(minute, width, height)
            write_hour(hour, minute)
            short, short_by_seeking = timed(minute, usual)[0], timed(minute, 0)[0]
            (long, sought), (full, decoded) = timed(hour, usual), timed(hour, numpy.inf, repeats=1)
            is_same = (sought.frames, sought.indices) == (decoded.frames, decoded.indices)
            seconds = " | ".join(f"{each:.3f} s" for each in (short, short_by_seeking, long, full))
            print(f"{suffix} | {seconds} | {long / short:.2f} | {long / short_by_seeking:.2f} | {is_same}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
