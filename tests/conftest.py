import gc
import json
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from support import kernels, reuse, warm_start
from support.files import jsonl, read_jsonl, write
from support.hub import Hub
from support.server import Server
from vl_tasks._base import in_use
from vl_tasks._cli import collect_garbage_rarely, main

ROOT = Path(__file__).resolve().parents[1]
LONG_FOLDERS = ("end_to_end", "gpu", "real_weights")
STARTUP = ROOT / "tests/support/startup"

pytest.register_assert_rewrite("support.vectors")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")
collect_garbage_rarely()


def pytest_collection_modifyitems(items):
    """Long tests go first, so that the workers end together."""

    def is_short(item):
        return item.path.parent.name not in LONG_FOLDERS, item.get_closest_marker("slow") is None

    items.sort(key=is_short)
    gc.freeze()  # what is imported stays


@pytest.fixture(scope="session", autouse=True)
def _no_repeated_work(tmp_path_factory):
    address = tmp_path_factory.getbasetemp() / "warm"
    with pytest.MonkeyPatch.context() as monkeypatch:
        reuse.remember_built_in_tasks(monkeypatch, ROOT / "task_yamls")
        reuse.remember_installed_packages(monkeypatch)
        reuse.remember_entry_points(monkeypatch)
        reuse.remember_drawn_scenes(monkeypatch)
        monkeypatch.setenv("PYTHONPATH", str(STARTUP), prepend=os.pathsep)
        with warm_start.serving(address):
            monkeypatch.setenv("WARM_START", str(address))
            yield


@pytest.fixture(scope="session")
def _empty_server():
    server = Server(closing_seconds=0.5)  # it wakes that often, and takes the interpreter from the test
    yield server
    server.close()


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch, _empty_server):
    """An empty working folder and cache. A URL of a real dataset host ends at a loopback server."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("VL_HARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("VL_HARNESS_MIRROR", _empty_server.url)
    # A test that imports lmms-eval as its reference would leave this on for the whole process.
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", False)


@pytest.fixture(autouse=True)
def _fresh_logger():
    """The command sets the logger's level and handler for its process, which the next test shares."""
    yield
    log = logging.getLogger("vl_tasks")
    log.handlers = []
    log.setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def _as_before():
    """Libraries set variables and the root logger's level, which the next test and its children would get."""
    variables, level = dict(os.environ), logging.root.level
    yield
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())
    logging.root.setLevel(level)
    in_use.unmark_all()  # or a thread renews the marks of every past test's cache, each minute


@pytest.fixture(autouse=True)
def _fast_kernels(request, monkeypatch):
    if request.path.parent.name == "real_weights":
        kernels.use_onednn(monkeypatch)


@pytest.fixture
def cache_dir(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    server = Server()
    monkeypatch.setenv("VL_HARNESS_MIRROR", server.url)
    monkeypatch.setattr("vl_tasks._data.http._FIRST_WAIT", 0.001)
    yield server
    server.close()


@pytest.fixture
def _offline_wandb(monkeypatch):
    """Nothing leaves the machine, and nothing is written outside the working folder."""
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_CONSOLE", "off")
    monkeypatch.setenv("WANDB__DISABLE_STATS", "true")
    monkeypatch.setenv("WANDB__DISABLE_META", "true")
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(Path.cwd()))
    yield
    if wandb := sys.modules.get("wandb"):
        wandb.teardown()  # it keeps the environment that it first saw


@pytest.fixture
def model_hub(tmp_path):
    """A Hub that serves models. Its `variables` send a child process there, with an empty model cache."""
    hub = Hub()
    hub.variables = hub.environment | {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
    yield hub
    hub.close()


@pytest.fixture(scope="session")
def shared():
    """Real data and recorded outputs, which are not part of the project."""
    folder = Path(os.environ.get("VL_HARNESS_TEST_DATA", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the real data in {folder}")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def succeeded(self):
        assert self.status == 0, self.err
        return self

    def results(self, folder="out"):
        self.succeeded()
        return json.loads(Path(folder, "results.json").read_bytes())

    def samples(self, task, folder="out"):
        self.succeeded()
        return read_jsonl(Path(folder, "samples", f"{task}.jsonl"))

    def failed_with(self, *phrases, status=2):
        assert self.status == status, self.err
        assert "Traceback" not in self.err
        for phrase in phrases:
            assert phrase in self.err


def _words(arguments):
    words = [*arguments[0].split(), *map(str, arguments[1:])]
    writes = words[0] in ("run", "score", "--tasks") and not any("output_path" in word for word in words)
    return words + ["--output_path", "out"] * writes


@pytest.fixture
def cli(capsys):
    """The command, in this process. The first argument is split at spaces; output goes to `out`."""

    def run(*arguments):
        capsys.readouterr()
        status = main(_words(arguments))
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def score(cli):
    """The `score` command on these outputs, whose ids count from 0."""

    def run(task, outputs, *flags):
        shutil.rmtree("out", ignore_errors=True)
        write("p.jsonl", jsonl({"id": n, "output": output} for n, output in enumerate(outputs)))
        return cli(f"score --tasks {task} --predictions p.jsonl", *flags).succeeded()

    return run


@pytest.fixture
def child(tmp_path, install):
    """The command in a process of its own, where the `scripted` model is installed."""
    site = install(
        "scripted-model",
        {"vl_harness.models": {"scripted": "support.fakes:Scripted", "constant": "support.fakes:Constant"}},
    )

    def run(*arguments, launcher=("-m", "vl_tasks"), **variables):
        paths = {
            "PYTHONPATH": os.pathsep.join(map(str, (site, ROOT / "tests", STARTUP))),
            "HF_DATASETS_CACHE": str(tmp_path / "hf"),
        }
        done = subprocess.run(
            [sys.executable, *launcher, *_words(arguments)],
            env=os.environ | paths | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a distribution with entry points on the path, laid out as pip would."""
    site, modules = tmp_path / "site", []

    def add(name, entry_points, source=None, version="1.0"):
        module = name.replace("-", "_")
        info = site / f"{module}-1.dist-info"
        write(info / "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        groups = (
            f"[{g}]\n" + "".join(f"{k} = {v}\n" for k, v in each.items()) for g, each in entry_points.items()
        )
        write(info / "entry_points.txt", "".join(groups))
        if source is not None:
            write(site / f"{module}.py", source)
            modules.append(module)
        monkeypatch.syspath_prepend(site)
        return site

    yield add
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def vectors_of(monkeypatch):
    """`vectors_of(model, queries)` are the vectors that reach a kind."""
    from support.vectors import spy_on_vectors

    return spy_on_vectors(monkeypatch)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """`checkpoint("clip")` is the folder of a small checkpoint with random weights."""

    @cache
    def folder_of(name):
        from support.checkpoints import build

        folder = tmp_path_factory.mktemp(name)
        build(name, folder)
        return folder

    return folder_of


@pytest.fixture(scope="session")
def unsplit_smolvlm(tmp_path_factory):
    from unsplit_smolvlm import write_unsplit_smolvlm

    return write_unsplit_smolvlm(tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture(scope="session")
def released(shared, tmp_path_factory):
    """`released("BAAI/AltCLIP")` is the folder of that release's own files, shrunk, with random weights."""

    @cache
    def folder_of(name):
        from stand_ins import read_files, write_stand_in

        files = read_files(shared / "data/checkpoints" / name)
        if "Florence-2" not in name:
            return write_stand_in(files, tmp_path_factory.mktemp("released"))
        # Only the base model's other files are at hand. BART needs larger weights to tell its inputs apart.
        files = read_files(shared / "data/checkpoints/florence-community/Florence-2-base") | files
        return write_stand_in(files, tmp_path_factory.mktemp("released"), gain=3)

    return folder_of
