"""The package as users get it: installed by pip into a new environment, outside the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from conftest import ROOT


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel_of(project):
    folder = Path("dist", project.name).absolute()
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=project, check=True
    )
    return next(folder.glob("*.whl"))


def environment_with_only_the_dependencies():
    """They are linked from this environment, since installing torch again would take minutes and gigabytes."""
    venv.create("env", symlinks=True)
    site = next(Path("env").glob("lib/*/site-packages"))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "vl_harness" not in path.name:
            (site / path.name).symlink_to(path)
    return Path("env/bin").absolute()


def test_the_wheel_runs_the_demo_and_the_example_plugin_adds_to_it():
    wheel, programs = wheel_of(ROOT), environment_with_only_the_dependencies()
    with zipfile.ZipFile(wheel) as opened:
        tops = {name.split("/")[0].split("-")[0] for name in opened.namelist()}
    assert tops == {"vl_tasks", "vl_harness_builtin", "vl_harness"}
    pip, command = (programs / "python", "-m", "pip", "install", "--no-index"), programs / "vl-harness"
    run(*pip, wheel)
    where = run(
        programs / "python", "-c", "import vl_harness_builtin.hooks as h; print(*h.vl_task_folders())"
    )
    assert where.startswith(str(programs.parent))
    run(command, "--tasks", "demo", "--model", "random", "--output_path", "demo")
    assert len(json.loads(Path("demo/results.json").read_bytes())["counts"]) == 9
    assert "example_pointing" not in run(command, "list", "tasks")

    run(*pip, wheel_of(ROOT / "plugins/example"))
    assert "example_pointing" in run(command, "list", "tasks")
    assert "colour_finder" in run(command, "list", "models")
    shutil.copy(ROOT / "plugins/example/test_example.py", ".")
    assert "2 passed" in run(programs / "python", "-m", "pytest", "test_example.py")


def test_the_example_model_has_under_40_lines():
    assert len((ROOT / "plugins/example/vl_harness_example/model.py").read_text().splitlines()) < 40
