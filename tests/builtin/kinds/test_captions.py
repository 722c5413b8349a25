"""Caption metrics against pycocoevalcap with its Java tokenizer, and without Java."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import fakes
from support.files import write, write_task, write_yaml
from vl_harness_builtin.kinds.captioning import java, treebank
from vl_tasks import HarnessError, UsageError, evaluate

REFERENCES = [
    ["A man's t-shirt isn't black/white.", "A man in a shirt (a blue one)."],
    ["Two dogs run on the beach.", "Dogs running by the sea", "A pair of dogs at the beach!"],
    ["A cat sits on a mat.", "The cat is on the mat."],
    ["A red bus on a city street.", "The bus stops at 5:30 p.m."],
    ["A plate of rice & beans", "Some food on a plate."],
    ["People fly kites in a park.", "Kites in the sky above a park."],
]
CAPTIONS = [
    "a man in a t-shirt.",
    "Two dogs run on the sand",
    "",
    "A red bus on a street",
    "food",
    "Kites in a park.",
]
AWKWARD = [
    "A man's t-shirt isn't black/white (3.5 & more) [x] {y}.",
    "He cannot go; they're gonna win!! what?!",
    "It's 5:30 p.m. in the U.S. at St. Mary's, Mr. O'Neil said",
    "AT&T a&b $5 #1 50% 1,000 1/2 2x4 10-year-old",
    "rock 'n' roll in the '90s and 1990's o'clock ma'am",
    'the dogs\' "toy" -- a ball... ok',
    "café naïve 猫 \u201cquoted\u201d it\u2019s",
    "- a list - of things -5 +3 a+b a=b *bold* **x** a_b",
    "# Title\n1. first: thing\r2) other\u2028more",
    "",
]


@pytest.fixture
def needs_java():
    if shutil.which("java") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Java")


@pytest.fixture
def no_java(monkeypatch):
    monkeypatch.setenv("PATH", "")


def run(captions=CAPTIONS, references=REFERENCES, model=None, arguments=(), **keys):
    rows = [{"image": f"{n}.png", "n": n, "references": each} for n, each in enumerate(references)]
    task = write_task("t", "captioning", rows, prompt="{{ n }}", **keys)
    results = evaluate(
        model or fakes.saying(lambda item: captions[int(item.prompt)]), task, **dict(arguments)
    )
    return {name: results["results"]["t"][f"{name},none"] for name in results["intervals"]["t"]}


def kept(tokens):
    return [token for token in tokens if token not in treebank.DROPPED]


@pytest.mark.parametrize("tokenizer", ["python", "java"])
def test_the_metrics_equal_pycocoevalcaps(needs_java, tokenizer):
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    truth = PTBTokenizer().tokenize(
        {n: [{"caption": text} for text in each] for n, each in enumerate(REFERENCES)}
    )
    ours = PTBTokenizer().tokenize({n: [{"caption": text}] for n, text in enumerate(CAPTIONS)})
    expected = {f"bleu{n}": value for n, value in enumerate(Bleu(4).compute_score(truth, ours)[0], 1)}
    expected |= {
        "cider": Cider().compute_score(truth, ours)[0],
        "rouge_l": Rouge().compute_score(truth, ours)[0],
    }
    assert run(metrics=list(expected), tokenizer=tokenizer) == pytest.approx(expected, abs=1e-12)
    assert min(expected.values()) > 0.1


@pytest.mark.slow
def test_meteor_is_one_for_captions_that_equal_a_reference(needs_java):
    assert run([each[0] for each in REFERENCES], metrics=["meteor"])["meteor"] == pytest.approx(1)


def test_the_reference_figures_need_no_java(cli, shared, no_java):
    folder = shared / "data" / "coco_reference"
    dataset = {"path": str(folder / "captions_val2017_fakecap126.json"), "format": "coco"}
    task = write_yaml("t", task="t", kind="captioning", dataset=dataset)
    outcome = cli(f"score --tasks {task} --predictions", folder / "captions_val2014_fakecap_results.json")
    scores = outcome.results()["results"]["t"]
    figures = [scores[f"{name},none"] for name in ("cider", "bleu4", "rouge_l")]
    assert figures == pytest.approx([0.627722, 0.198265, 0.407980], abs=5e-7)
    assert "869 more" in outcome.err


def test_our_tokens_are_stanfords_on_awkward_text(needs_java):
    assert [kept(treebank.tokens(text)) for text in AWKWARD] == list(map(kept, java.stanford_tokens(AWKWARD)))


def test_our_tokens_are_stanfords_on_real_captions(needs_java, shared):
    files = ["coco/annotations/captions_val2017.json", "coco_reference/captions_val2017_fakecap126.json"]
    texts = [
        each["caption"]
        for file in files
        for each in json.loads((shared / "data" / file).read_text())["annotations"]
    ]
    texts += [
        line.split("\t")[1] for line in next(shared.rglob("Flickr8k.token.txt")).read_text().splitlines()
    ]
    assert len(texts) == 6541
    assert [kept(treebank.tokens(text)) for text in texts] == list(map(kept, java.stanford_tokens(texts)))


@given(st.text() | st.text("ab1.,-/'&n t\r\n"))
def test_any_text_gives_tokens_without_spaces(text):
    assert all(token.split() == [token] for token in treebank.tokens(text))


@pytest.mark.parametrize(
    "keys", [{"metrics": ["cider", "meteor"]}, {"metrics": ["spice"]}, {"tokenizer": "java"}]
)
def test_a_need_for_java_is_found_before_inference(no_java, keys):
    model = fakes.saying()
    with pytest.raises(UsageError, match=r"t\.yaml.*no `java` on the PATH"):
        run(model=model, **keys)
    assert model.loads == 0


def test_spice_downloads_nothing_unasked(needs_java):
    with pytest.raises(UsageError, match=r"CoreNLP 3\.6\.0"):
        run(metrics=["spice"])


@pytest.mark.parametrize("keys", [{"metrics": ["meteor"]}, {"tokenizer": "java"}])
def test_a_java_that_dies_is_an_error_and_not_a_score(monkeypatch, keys):
    script = write("with space/java", '#!/bin/sh\n[ "$1" = -version ] || { echo no heap >&2; exit 1; }\n')
    script.chmod(script.stat().st_mode | stat.S_IEXEC)
    monkeypatch.setenv("PATH", str(script.parent.absolute()))
    with pytest.raises(HarnessError, match="no heap"):
        run(**keys)


def test_the_java_tokenizer_works_from_an_unwritable_install_with_a_space_in_its_path(
    needs_java, monkeypatch
):
    jar = Path("read only/tokenizer/stanford-corenlp-3.4.1.jar").absolute()
    write(jar, java._package("tokenizer", jar.name).read_bytes())
    monkeypatch.setattr(java, "_package", jar.parents[1].joinpath)
    jar.parent.chmod(0o555)
    before = jar.parent.stat().st_mtime_ns  # since permissions do not bind root
    assert run(tokenizer="java") == run()
    assert jar.parent.stat().st_mtime_ns == before
    jar.parent.chmod(0o755)


def test_cider_of_one_image_is_flagged_and_not_zero(caplog):
    assert run(REFERENCES[0], REFERENCES[:1])["cider"] is None
    assert "cider is undefined for one image" in caplog.text


@pytest.mark.slow
def test_cider_is_of_the_whole_corpus_however_it_is_shared_out():
    rows = [{"image": f"{n}.png", "references": [f"[0.{n}, 0.5]", "0.1 0.2 -lsb-"]} for n in range(6)]
    task = write_task("t", "captioning", rows, metrics=["cider", "rouge_l", "bleu1"])
    whole, shared_out = (
        evaluate("random", task, batch_size=1, num_processes=n, no_cache=True) for n in (1, 2)
    )
    assert whole["results"] == shared_out["results"]
    assert whole["results"]["t"]["bleu1,none"] > 0


def test_a_coco_result_file_is_written():
    run(arguments={"output_path": "out"})
    written = json.loads(Path("out/submissions/t.json").read_text())
    assert written == [{"image_id": n, "caption": text} for n, text in enumerate(CAPTIONS)]


METRIC_SCRIPT = """
import datasets
import evaluate

class Overlap(evaluate.Metric):
    def _info(self):
        features = {"predictions": datasets.Value("string"), "references": datasets.Sequence(datasets.Value("string"))}
        return evaluate.MetricInfo(description="", citation="", features=datasets.Features(features))

    def _compute(self, predictions, references):
        return {"letters": sum(map(len, predictions)), "references": sum(map(len, references)), "list": [1]}
"""


@pytest.mark.slow
def test_a_metric_of_the_evaluate_library_runs_only_on_request(child, server, tmp_path):
    write("mine/overlap/overlap.py", METRIC_SCRIPT)
    write_task("t", "captioning", [{"image": "0.png", "references": each} for each in REFERENCES])
    write("mine/u.yaml", "include: ../t.yaml\ntask: u\nmetrics: ['evaluate:overlap#references']\n")
    command, variables = (
        "--tasks mine/u.yaml --model random",
        server.environment | {"HF_HOME": str(tmp_path / "hf")},
    )
    child(command, **variables).failed_with("u.yaml:3", "--trust_remote_code")
    results = child(f"{command} --trust_remote_code", **variables).results()
    assert results["results"]["u"]["evaluate:overlap#references,none"] == 13
    assert server.foreign == []
