"""The values that pass between a kind, the engine and a model."""

from vl_tasks._types.answers import Embedding, Generation, Score
from vl_tasks._types.blank import BlankImage
from vl_tasks._types.json import Json
from vl_tasks._types.media import Media
from vl_tasks._types.messages import LoadedImage, LoadedVideo, Message
from vl_tasks._types.regions import Box, Frame, Parsed, Region
from vl_tasks._types.requests import Input, Job, Request, Settings
from vl_tasks._types.sample import Sample
from vl_tasks._types.video import Clip

__all__ = [
    "BlankImage",
    "Box",
    "Clip",
    "Embedding",
    "Frame",
    "Generation",
    "Input",
    "Job",
    "Json",
    "LoadedImage",
    "LoadedVideo",
    "Media",
    "Message",
    "Parsed",
    "Region",
    "Request",
    "Sample",
    "Score",
    "Settings",
]
