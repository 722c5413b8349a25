"""The built-in dataset formats, by the name that a task gives in `format`."""

from collections.abc import Callable, Iterable

from vl_harness_builtin.datasets import (
    ade20k,
    class_folders,
    clip_benchmark,
    coco,
    corpus,
    crisscrossed_captions,
    demo,
    flickr30k_entities,
    folder,
    grefcoco,
    long_captions,
    ratings,
    video_retrieval,
    voc,
    vqa,
    yolo,
)
from vl_harness_builtin.datasets.reading import Row

FORMATS: dict[str, Callable[..., Iterable[Row]]] = {
    "ade20k": ade20k.read_ade20k,
    "class_folders": class_folders.read_class_folders,
    "clip_benchmark": clip_benchmark.read_clip_benchmark,
    "coco": coco.read_coco,
    "composite": ratings.read_composite,
    "corpus": corpus.read_corpus,
    "cxc": crisscrossed_captions.read_cxc,
    "drawn_scenes": demo.read_scenes,
    "flat_refcoco": coco.read_flat_refcoco,
    "flickr30k_entities": flickr30k_entities.read_flickr30k_entities,
    "flickr8k_ratings": ratings.read_flickr8k_ratings,
    "folder": folder.read_folder,
    "grefcoco": grefcoco.read_grefcoco,
    "sharegpt4v": long_captions.read_sharegpt4v,
    "urban1k": long_captions.read_urban1k,
    "voc": voc.read_voc,
    "vqa": vqa.read_vqa,
    "webvid_covr": video_retrieval.read_webvid_covr,
    "xpool_msvd": video_retrieval.read_xpool_msvd,
    "yolo": yolo.read_yolo,
}
