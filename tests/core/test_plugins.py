"""A stranger's package arrives as the built-ins do, and a broken one stops nothing else."""

import ast
from pathlib import Path

import pytest

import vl_tasks
from support.files import grounding_task, write

PLUGIN = '''
from pathlib import Path
import vl_tasks

class Parrot(vl_tasks.Model):
    """Says one word."""
    dialect = "shout"

    def __init__(self, pretrained, api_key=None):
        self.word = pretrained

    def fingerprint(self):
        return {"word": self.word}

    def generate(self, batch):
        return [item.prompt + self.word for item in batch]

class Twice(vl_tasks.Kind):
    protocols, parses_text, default_metrics = ["generate"], True, ["length"]
    columns = {"word": vl_tasks.Column(str)}

    def infer(self, samples, asking):
        first = yield [vl_tasks.Request("generate", prompt=sample["word"]) for sample in samples]
        second = yield [vl_tasks.Request("generate", prompt=each.text) for each in first]
        return [vl_tasks.Answer(each.text) for each in second]

    def predict(self, sample, answer, parse):
        return vl_tasks.Prediction(parse(answer.output).text)

    def target(self, sample, answer):
        return None

@vl_tasks.hookimpl
def vl_task_folders():
    return [Path(__file__).parent / "tasks"]

@vl_tasks.hookimpl
def vl_kinds():
    return {"twice": Twice}

@vl_tasks.hookimpl
def vl_dataset_formats():
    return {"words": lambda path: ({"word": word} for word in path.read_text().split())}

@vl_tasks.hookimpl
def vl_parsers():
    return {"shout": lambda text, frame: vl_tasks.Parsed(text=text.upper())}

@vl_tasks.hookimpl
def vl_metrics():
    return [vl_tasks.Metric(name="length", kinds=["twice"], compute=lambda ours, _: [len(each) for each in ours])]
'''
ENTRY_POINTS = {"vl_harness": {"acme": "acme"}, "vl_harness.models": {"parrot": "acme:Parrot"}}


def install_acme(install, version="1.0"):
    site = install("acme", ENTRY_POINTS, PLUGIN, version)
    write(site / "tasks" / "words.txt", "a bcd")
    write(
        site / "tasks" / "words.yaml", "task: words\nkind: twice\ndataset: {path: words.txt, format: words}\n"
    )


def test_a_package_adds_a_model_task_kind_format_parser_and_metric(cli, install):
    install_acme(install)
    outcome = cli("--tasks words --model parrot:x --model_args api_key=hush")
    assert [line["prediction"] for line in outcome.samples("words")] == ["AXX", "BCDXX"]
    assert outcome.results()["results"]["words"]["length,none"] == 4
    assert "hush" not in Path("out/results.json").read_text()
    assert "Says one word." in cli("list models").out


def test_a_new_version_of_a_plugin_reuses_no_output(install):
    def computed(version):
        install_acme(install, version)
        return vl_tasks.evaluate("parrot:x", "words")["requests"]["words"]["computed"]

    assert [computed("1.0"), computed("1.0"), computed("1.1")] == [4, 0, 4]


def test_broken_plugins_are_reported_with_their_cause_and_stop_nothing_else(cli, install):
    install_acme(install)
    install(
        "rusty",
        {"vl_harness": {"rusty": "rusty"}, "vl_harness.models": {"rusty": "rusty:M"}},
        "import absent_lib",
    )
    hook = "import vl_tasks\n@vl_tasks.hookimpl\ndef {}():\n    raise OSError('no disk')\n"
    install("misspelt", {"vl_harness": {"misspelt": "misspelt"}}, hook.format("vl_metricz"))
    install("raising", {"vl_harness": {"raising": "raising"}}, hook.format("vl_parsers"))
    warnings = cli("--tasks words --model parrot:x").succeeded().err
    for cause in ("No module named 'absent_lib'", "vl_metricz", "no disk"):
        assert cause in warnings
    cli("--tasks words --model rusty").failed_with("model plugin 'rusty'", "absent_lib", status=1)


@pytest.mark.parametrize("name", ["florence2", "unheard_of"])
def test_two_third_parties_with_one_name_are_an_error_that_names_both(cli, install, name):
    source = f"import vl_tasks\n@vl_tasks.hookimpl\ndef vl_parsers():\n    return {{'{name}': print}}\n"
    for package in ("rival", "other"):
        install(package, {"vl_harness": {package: package}}, source)
    cli(f"--tasks {grounding_task()} --model random").failed_with(f"'{name}'", "rival", "other")


def test_the_core_imports_no_plugin():
    for path in Path(vl_tasks.__file__).parent.rglob("*.py"):
        imports = [
            node
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert "vl_harness_builtin" not in " ".join(map(ast.unparse, imports)), path


def test_every_public_name_resolves():
    assert all(getattr(vl_tasks, name) is not None for name in vl_tasks.__all__)


def test_an_option_that_a_plugins_fingerprint_forgets_still_gets_its_own_outputs(install):
    source = """
import vl_tasks
class Forgetful(vl_tasks.Model):
    def __init__(self, pretrained, word="a", api_key=None):
        self.generate = lambda batch: [pretrained + word] * len(batch)

    def fingerprint(self):
        return {}
"""
    install("forgetful", {"vl_harness.models": {"forgetful": "forgetful:Forgetful"}}, source)

    def answer(name, arguments):
        results = vl_tasks.evaluate(f"forgetful:{name}", "demo_caption", model_args=arguments, limit=1)
        return results["samples"]["demo_caption"][0]["output"], results["requests"]["demo_caption"][
            "computed"
        ]

    runs = [("x", "api_key=1"), ("x", "api_key=2"), ("x", "api_key=1,word=b"), ("y", "api_key=1")]
    assert [answer(*run) for run in runs] == [("xa", 1), ("xa", 0), ("xb", 1), ("ya", 1)]


def test_two_names_with_the_same_pretrained_option_get_their_own_outputs(install):
    source = """
import vl_tasks
class Headed(vl_tasks.Model):
    def __init__(self, head, /, pretrained):
        self.generate = lambda batch: [head + pretrained] * len(batch)

    def fingerprint(self):
        return {}
"""
    install("headed", {"vl_harness.models": {"headed": "headed:Headed"}}, source)
    for head in "xy":
        results = vl_tasks.evaluate(f"headed:{head}", "demo_caption", model_args="pretrained=p", limit=1)
        assert results["samples"]["demo_caption"][0]["output"] == f"{head}p"
