"""`make gpu-check` itself, with shrunk models."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpu_check


@pytest.mark.slow
def test_every_check_passes_without_a_network():
    done = subprocess.run(
        [
            "make",
            "-C",
            Path(gpu_check.__file__).parents[1],
            "gpu-check",
            "ARGS=--small",
            f"PYTHON={sys.executable}",
        ],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(Path.cwd()), "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (done.stdout.count(" ok "), done.stdout.count(" skipped ")) == (15, 16)
    assert done.stdout.count("bare forward pass") == 3


def test_scores_of_other_rows_do_not_pass_for_rounding():
    scores = [-1.0, -2.0, -4.0, -3.0]
    assert gpu_check.compare_scores([each + 1e-5 for each in scores], scores, gpu_check.FLOAT32_ERROR)[0]
    assert not gpu_check.compare_scores(scores[::-1], scores, gpu_check.HALF_PRECISION_ERROR)[0]
