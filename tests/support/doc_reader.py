"""Takes the steps of a page as its reader would. `vl-harness` runs in this process, which saves seconds each time."""

import glob
import importlib
import os
import re
import shlex
import socketserver
import subprocess
import sys
import tomllib
from pathlib import Path

from conftest import ROOT
from support import fake_vllm
from support.doc_pages import File, is_shown_in
from support.doc_stand_ins import FAMILIES, READERS_OWN, host_with_one_task
from support.files import write
from support.served_checkpoints import chat_checkpoint
from vl_tasks._cli import main

_MODEL = re.compile(rf"(hf:|pretrained=|--model )({'|'.join(map(re.escape, FAMILIES))})(?=[ ,]|$)")
_HOSTS = {"lmms-eval": "lmms_eval", "vl-harness-lm-eval": "lm_eval"}
_EARLIER_RUNS = ("results/a", "results/b", "results/c")


class Reader:
    def __init__(self, hub, chat_server, model, install, monkeypatch, capsys, servers):
        self.hub, self.model = hub, model
        self._chat_server, self._servers = chat_server, servers
        self._install, self._monkeypatch, self._capsys = install, monkeypatch, capsys
        self._plugin_folders, self._plugin_modules = [], set()
        self._made_up = set()
        """The tasks and run folders whose figures come from a stand-in."""

    def take(self, step):
        if isinstance(step, File):
            write(step.path, (Path(step.path).read_text() if step.appends else "") + step.content)
            return
        line, _, redirected = step.line.partition(" > ")
        words = shlex.split(self._with_stand_ins(line))
        self._make_earlier_runs(words)
        traffic = self._traffic()
        out, err = self._run([path for word in words for path in sorted(glob.glob(word)) or [word]], line)  # noqa: PTH207
        if redirected:
            write(redirected, out)
        is_made_up = (
            words != shlex.split(line)
            or traffic != self._traffic()
            or any(name in line for name in READERS_OWN)
            or any(self._made_up.intersection(word.split(",")) for word in words)
        )
        if is_made_up:
            self._made_up.update(re.findall(r"--output_path (\S+)", line))
        if traffic[0] != len(self.hub.requests):
            self._made_up.update(",".join(re.findall(r"--tasks (\S+)", line)).split(","))
        assert is_made_up or is_shown_in(step.shown, out + err), f"$ {line}\n{out}{err}"

    def forget_plugins(self):
        """A new process would import them anew."""
        for name in [name for name in sys.modules if name.partition(".")[0] in self._plugin_modules]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def _traffic(self):
        return len(self.hub.requests), len(self._chat_server.seen)

    def _with_stand_ins(self, line):
        for name, (path, make) in READERS_OWN.items():
            if name in line and not Path(path).exists():
                make(self)
        if "vllm:" in line:
            return self._with_fake_vllm(line)
        line = line.replace("http://localhost:8000/v1", self._chat_server.url)
        return _MODEL.sub(lambda found: f"{found[1]}{self.model(found[2])}", line)

    def _with_fake_vllm(self, line):
        folder = Path(chat_checkpoint()).absolute()
        line = re.sub(r"vllm:\S+", f"vllm:{folder}", line)
        if "base_url=" in line:
            server = fake_vllm.FakeVllm(str(folder)).listen(socketserver.ThreadingTCPServer, ("127.0.0.1", 0))
            self._servers.enter_context(server)
            self._servers.callback(server.shutdown)
            return re.sub(
                r"base_url=[^ ,]+", f"base_url=http://127.0.0.1:{server.server_address[1]}/v1", line
            )
        command = write("bin/vllm", f'#!/bin/sh\nexec "{sys.executable}" -I -S "{fake_vllm.__file__}" "$@"\n')
        command.chmod(0o755)
        self._monkeypatch.setenv("FAKE_VLLM_NOTES", str(Path("bin/notes").absolute()))
        self._monkeypatch.setenv("PATH", str(command.parent.absolute()), prepend=os.pathsep)
        return line.replace("~/vllm/bin/vllm", str(command.absolute()))

    def _make_earlier_runs(self, words):
        """A page on results starts from runs like those of the guide."""
        for seed, folder in enumerate(_EARLIER_RUNS):
            is_read = folder in words and words[words.index(folder) - 1] != "--output_path"
            if is_read and not Path(folder).exists():
                flags = f"--tasks demo_grounding,demo_foil_colour --model random --seed {seed}"
                assert main([*flags.split(), "--output_path", folder]) == 0

    def _run(self, words, line):
        match words:
            case ["vl-harness", *arguments]:
                self.forget_plugins()
                self._capsys.readouterr()
                status = main(arguments)
                out, err = self._capsys.readouterr()
            case ["pip", "install", "--editable", folder] | ["pip", "install", "./plugins/example" as folder]:
                self._install_plugin(Path(folder) if "--editable" in words else ROOT / folder)
                return "", ""
            case ["python", *arguments]:
                status, out, err = self._run_program(sys.executable, arguments)
            case [host, *arguments] if host in _HOSTS:
                if not Path("hosts", _HOSTS[host]).exists():
                    host_with_one_task(_HOSTS[host], Path("hosts"))
                status, out, err = self._run_program(Path(sys.executable).with_name(host), arguments)
                assert re.search(r"\|\s*Tasks\s*\|", out), (
                    f"$ {line}\n{out}{err}"
                )  # lmms-eval exits with 0 after a failure
            case _:
                raise AssertionError(f"No test can run this command yet: {line}")
        assert status == 0, f"$ {line}\n{out}{err}"
        return out, err

    def _run_program(self, program, arguments):
        paths = os.pathsep.join(
            [*self._plugin_folders, str(Path("hosts").absolute()), os.environ["PYTHONPATH"]]
        )
        done = subprocess.run(
            [program, *arguments],
            env=os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
            timeout=900,
        )
        return done.returncode, done.stdout, done.stderr

    def _install_plugin(self, folder):
        """As an editable install does, but outside the environment that other tests share."""
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        site = self._install(project["name"], project["entry-points"], version=project["version"])
        self._monkeypatch.syspath_prepend(folder.absolute())
        self._plugin_folders += [str(site), str(folder.absolute())]
        targets = (target for group in project["entry-points"].values() for target in group.values())
        self._plugin_modules.update(re.split("[.:]", target)[0] for target in targets)
