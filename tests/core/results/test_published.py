"""The published figures of the built-in tasks belong to the checkpoints that they are shown for."""

from statistics import fmean

import pytest
import yaml

from conftest import ROOT

SIGLIP = "google/siglip-base-patch16-224"


def test_no_figure_is_given_for_the_florence_2_checkpoint_whose_weights_changed():
    files = list((ROOT / "task_yamls").rglob("*.yaml"))
    assert any("Florence-2-large-ft," in file.read_text() for file in files)
    assert [file.name for file in files if "/Florence-2-large," in file.read_text()] == []


def test_siglips_valse_figure_is_the_mean_of_its_eleven_parts():
    def figure(keys):
        [reference] = (each for each in keys["published"] if each["model"] == SIGLIP)
        return reference["scores"]["pairwise_accuracy"]

    parts, group = (
        yaml.safe_load((ROOT / f"task_yamls/valse/{name}.yaml").read_text()) for name in ("parts", "valse")
    )
    figures = [figure(each) for each in parts["expand"]["part"].values()]
    assert (len(figures), fmean(figures)) == (11, pytest.approx(figure(group), abs=5e-5))
