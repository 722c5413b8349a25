import subprocess
import sys
import zipfile
from pathlib import Path

from conftest import ROOT


def test_the_wheel_carries_the_tasks_and_no_stray_top_level_module():
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    assert {path.name.split("-")[0] for path in Path("site").iterdir()} == {
        "vl_tasks",
        "vl_harness_builtin",
        "vl_harness",
    }
    program = (
        "import sys; sys.path.insert(0, 'site'); import vl_tasks; from vl_harness_builtin import hooks;"
        "[lines] = vl_tasks.evaluate('random', 'demo_grounding')['samples'].values();"
        "print(*hooks.vl_task_folders(), len(lines))"
    )
    folder, rows = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert (Path(folder).resolve(), rows) == (Path("site/vl_harness_builtin/task_yamls").resolve(), "100")
