"""How `vllm:` starts and ends its server, with a stand-in for vLLM's command."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import fake_vllm
from support.files import read_jsonl, write, write_task
from support.served_checkpoints import chat_checkpoint, write_checkpoint
from vl_harness_builtin.models.vllm.model import VllmModel
from vl_tasks.errors import UsageError, log


@pytest.fixture(autouse=True)
def _installed(monkeypatch, tmp_path):
    write("bin/vllm", f'#!/bin/sh\nexec "{sys.executable}" -I -S "{fake_vllm.__file__}" "$@"\n').chmod(0o755)
    monkeypatch.setenv("FAKE_VLLM_NOTES", str(write(tmp_path / "notes", "")))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def command(options="", question="Colour?"):
    task = write_task("quiz", "vqa", [{"image": "0.png", "question": question, "answers": ["red"]}])
    shutil.rmtree("out", ignore_errors=True)
    choice = f"--tasks {task} --model vllm:{chat_checkpoint()} --output_path out --model_args"
    return choice, f"executable=bin/vllm{options}"


def calls():
    return read_jsonl(os.environ["FAKE_VLLM_NOTES"])


def starts():
    return [call for call in calls() if call["arguments"][0] == "serve"]


def flag(start, name):
    return start["arguments"][start["arguments"].index(name) + 1]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_nothing_is_left(start):
    wait_for(lambda: not any(map(is_running, start["pids"])))
    assert not Path(flag(start, "--uds")).parent.exists()


def test_a_run_starts_a_private_server_and_ends_it_and_a_cached_rerun_runs_no_command(cli, monkeypatch):
    def go_on_once_progress_is_shown(record):
        if "s): init engine" in record.getMessage():
            write("go_on", "")
        return True

    monkeypatch.setattr(log, "filters", [go_on_once_progress_is_shown])
    monkeypatch.setenv("FAKE_VLLM", "slow_start")
    monkeypatch.setattr("vl_harness_builtin.models.vllm.server._SECONDS_BETWEEN_LINES", 0.1)
    outcome = cli(*command())
    assert [line["output"] for line in outcome.samples("quiz")] == [" Red."]
    assert re.search(r"vLLM is starting \(\d+ s\): init engine", outcome.err)
    first = outcome.results()["results"]
    [start] = starts()
    assert (start["mode"], flag(start, "--host")) == (0o700, "127.0.0.1")
    assert_nothing_is_left(start)

    before = calls()
    assert cli(*command(",tensor_parallel_size=2,concurrency=3")).results()["results"] == first
    assert calls() == before


def test_our_environment_stays_out_and_the_users_settings_go_in(cli, monkeypatch):
    ours = {"PYTHONPATH": "ours", "RANK": "0", "LOCAL_RANK": "0", "MASTER_PORT": "1", "VIRTUAL_ENV": "ours"}
    for name, value in (ours | {"VLLM_BATCH_INVARIANT": "1", "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5"}).items():
        monkeypatch.setenv(name, value)
    cli(
        *command(",tensor_parallel_size=2,do_image_splitting=false,server_args=--enforce-eager --seed 3")
    ).succeeded()
    [start] = starts()
    assert not [name for call in calls() for name in ours if name in call["environment"]]
    assert start["environment"]["VLLM_BATCH_INVARIANT"] == "1"
    assert (flag(start, "--data-parallel-size"), flag(start, "--tensor-parallel-size")) == ("3", "2")
    assert (flag(start, "--max-model-len"), flag(start, "--chat-template-content-format")) == (
        "auto",
        "openai",
    )
    assert json.loads(flag(start, "--mm-processor-kwargs")) == {"do_image_splitting": False}
    assert (flag(start, "--enforce-eager"), flag(start, "--seed")) == ("--seed", "3")


def test_all_gpus_of_the_machine_are_used_by_default(cli, monkeypatch):
    lines = "".join(
        f"echo 'GPU {number}: NVIDIA H100 80GB HBM3 (UUID: GPU-{number})'\n" for number in range(4)
    )
    write("bin/nvidia-smi", f"#!/bin/sh\n{lines}").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    cli(*command()).succeeded()
    assert flag(starts()[0], "--data-parallel-size") == "4"


def test_a_dual_encoder_is_served_by_the_pooling_runner(cli):
    task = write_task("pairs", "foil", [{"image": "0.png", "caption": "a", "foil": "b"}])
    model = write_checkpoint("clip_copy", config={"model_type": "clip"})
    cli(f"--tasks {task} --model vllm:{model} --model_args executable=bin/vllm").succeeded()
    assert flag(starts()[0], "--runner") == "pooling"


def test_what_can_change_an_answer_is_not_served_from_the_cache(cli):
    for options in ("", ",dtype=float16", ",server_args=--quantization fp8", ",max_patches=2"):
        cli(*command(options)).succeeded()
    assert len(starts()) == 4


@pytest.mark.parametrize("words", ["--chat-template own.jinja", "--chat-template=own.jinja"])
def test_a_change_to_a_file_that_server_args_names_is_not_served_from_the_cache(cli, words):
    for template, computed in (("first", 1), ("first", 0), ("second", 1)):
        write("own.jinja", template)
        assert cli(*command(f",server_args={words}")).results()["requests"]["quiz"]["computed"] == computed


def test_a_temporary_folder_too_deep_for_a_socket_is_named_as_the_cause(cli, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(write(f"{'x' * 100}/file", "").parent.absolute()))
    cli(*command()).failed_with("path too long", "TMPDIR", status=1)


def test_an_upgrade_behind_a_wrapper_never_mixes_two_releases_answers(cli, monkeypatch):
    cli(*command()).succeeded()
    monkeypatch.setenv("FAKE_VLLM_VERSION", "0.33.0")
    cli(*command(question="Shape?")).failed_with("was vLLM 0.32.0 and is now 0.33.0")
    assert_nothing_is_left(starts()[-1])
    assert "1 request computed" in cli(*command()).succeeded().err


@pytest.mark.parametrize("fault", ["fails_to_start", "dies", "lingers"])
def test_a_server_that_stops_ends_the_run_with_its_own_error_and_its_log(cli, monkeypatch, fault):
    monkeypatch.setenv("FAKE_VLLM", fault)
    outcome = cli(*command())
    outcome.failed_with("vLLM has stopped", "SafetensorError", status=1)
    log_file = Path(re.search(r"Its log is in (\S+\.log)", outcome.err)[1])
    assert fake_vllm.RECORDED["start_log"][0] in log_file.read_text()
    log_file.unlink()
    assert_nothing_is_left(starts()[0])


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_a_killed_run(ending):
    choice, options = command()
    environment = os.environ | {"FAKE_VLLM": "never_ready", "WARM_START": ""}
    with subprocess.Popen(
        [sys.executable, "-m", "vl_tasks", *choice.split(), options], env=environment
    ) as run:
        try:
            wait_for(starts)
            assert all(map(is_running, starts()[0]["pids"]))
        finally:
            run.send_signal(ending)
    assert_nothing_is_left(starts()[0])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (",server_args=--port 8000", "cannot hold --port"),
        (",server_args=--mm_processor_kwargs.max_pixels=5", "cannot hold --mm-processor-kwargs"),
        (",served_name=a", "needs base_url"),
        ("-missing", "no command 'bin/vllm-missing'"),
    ],
)
def test_a_wrong_option_is_refused_before_any_command_runs(cli, options, said):
    cli(*command(options)).failed_with(said)
    assert not calls()


def test_several_processes_are_refused_with_what_to_do(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    with pytest.raises(UsageError, match=r"leave --num_processes.*data_parallel_size"):
        VllmModel(chat_checkpoint(), options=VllmModel.Options())
