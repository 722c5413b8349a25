"""The tables of video retrieval: WebVid-CoVR, and MSVD as X-Pool splits it."""

from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import load_json, open_text, read_csv


def read_webvid_covr(path: Path, urls: Path | None = None) -> Iterator[Row]:
    """Triplets of a reference video, an edit and a target video. Without `urls` the videos are files."""
    addresses = load_json(urls) if urls else None
    with expecting(path, "WebVid-CoVR's table, or a video's address is absent"):
        for row in read_csv(path):
            reference, target = (f"{row[column]}.mp4" for column in ("pth1", "pth2"))
            if addresses is not None:
                reference, target = addresses[reference], addresses[target]
            yield {"query_video": reference, "query_text": row["edit"], "target_video": target}


def read_xpool_msvd(path: Path, clips: Path) -> Iterator[Row]:
    """X-Pool's captions by clip, for the clips that a split's list names."""
    captions = load_json(path)
    with open_text(clips) as stream, expecting(path, "X-Pool's file of captions"):
        for name in stream.read().split():
            yield {"id": name, "video": f"{name}.avi", "captions": captions[name]}
