"""`new plugin`: an installable package with a model, a folder of tasks and a test."""

from string import Template

from vl_tasks._cli.task_skeleton import task_files
from vl_tasks._registry import Registry

_FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "vl-harness-$name"
version = "0.1.0"  # a new version empties the cache of your model's outputs
dependencies = ["vl-harness"]

[project.entry-points."vl_harness.models"]
$name = "$package.model:MyModel"

[project.entry-points.vl_harness]
$name = "$package.hooks"
""",
    "$package/__init__.py": "",
    "$package/model.py": '''\
from PIL import ImageColor

import vl_tasks


class MyModel(vl_tasks.Model):
    """Names the colour of the square in the image."""

    def __init__(self, pretrained=None):
        # Gets the NAME of --model $name:NAME, and the --model_args. Keep it cheap.
        self.pretrained = pretrained

    def fingerprint(self):
        # Answers are cached under this, so it has to change whenever they could.
        # While you edit the model, run with --no_cache.
        return {"pretrained": self.pretrained}

    def load(self, device):
        # Load the weights here. It is called only if there is something to compute.
        names = ("red", "green", "blue", "yellow", "purple", "orange")
        self.names = {ImageColor.getrgb(name): name for name in names}

    def generate(self, batch):
        # One answer for each item, in order. An item has an image, a prompt and settings.
        return [self.name_colour(item.image) for item in batch]

    def name_colour(self, image):
        pixels = [pixel for _, pixel in image.getcolors(image.width * image.height)]
        return next((self.names[pixel] for pixel in pixels if pixel in self.names), "white")
''',
    "$package/hooks.py": """\
from pathlib import Path

import vl_tasks


@vl_tasks.hookimpl
def vl_task_folders():
    return [Path(__file__).parent / "tasks"]
""",
    "test_$name.py": """\
from vl_tasks.testing import check_model


def test_the_model_conforms():
    check_model("$name")
""",
}


def plugin_files(name: str, registry: Registry) -> dict[str, bytes]:
    """The content of each file of the package. Its task is the default one of `new task`."""

    def filled(text: str) -> str:
        return Template(text).substitute(name=name, package=f"vl_harness_{name}")

    tasks = task_files(f"{name}_colours", None, registry)
    return {filled(path): filled(text).encode() for path, text in _FILES.items()} | {
        filled(f"$package/tasks/{path}"): content for path, content in tasks.items()
    }
