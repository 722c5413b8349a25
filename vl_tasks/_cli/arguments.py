"""The commands and their flags. A flag's destination is the name of the Python argument."""

import argparse
from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

from vl_tasks._base.errors import escaped, unknown_name

_SWITCH = {"action": "store_true"}
_FLAGS: dict[str, dict[str, Any]] = {
    "tasks": {
        "required": True,
        "nargs": "+",
        "help": "names, groups, wildcards or paths of YAML files, with commas",
    },
    "model": {
        "required": True,
        "metavar": "PLUGIN:NAME",
        "help": "such as hf:florence-2, hf:FOLDER or random",
    },
    "predictions": {
        "required": True,
        "metavar": "PATH",
        "help": "a file of outputs, or a run's output folder",
    },
    "languages": {"required": True, "metavar": "CODES", "help": "such as de,fr"},
    "to": {"required": True, "metavar": "HARNESS", "help": "the harness that will run them"},
    "kind": {"help": "of a new task; default: the first built-in one of `list kinds`"},
    "parser": {"metavar": "NAME", "help": "how to read the outputs; see `list parsers`"},
    "model_args": {
        "metavar": "K=V,...",
        "help": "options of the model, such as dtype=float16; or a JSON object",
    },
    "gen_kwargs": {"metavar": "K=V,...", "help": "decoding settings, such as num_beams=1; or a JSON object"},
    "task_args": {
        "metavar": "K=V,...",
        "help": "keys to override in each task whose kind has them, such as prompt_set=lmms_eval or dataset.split=val; "
        "or a JSON object",
    },
    "system_instruction": {
        "metavar": "TEXT",
        "help": "a system turn before each question, in the tasks that generate text",
    },
    "num_fewshot": {"metavar": "N", "help": "examples before each question, from the task's fewshot.dataset"},
    "grader": {
        "metavar": "PLUGIN:NAME",
        "help": "a language model that reads or judges answers, where a task's protocol has one",
    },
    "grader_args": {"metavar": "K=V,...", "help": "options of the grader, as for --model_args"},
    "batch_size": {
        "metavar": "N|auto",
        "help": "default: auto, which starts at 16 on a CPU or 32 on a GPU, and halves when memory runs out",
    },
    "device": {"help": "such as cpu, cuda:1 or mps; default: a GPU if there is one"},
    "num_processes": {"metavar": "N", "help": "processes to start on this machine, one for each GPU"},
    "limit": {"metavar": "N", "help": "only the first N rows of each task, or a fraction below 1"},
    "sample": {"metavar": "N", "help": "about N random rows of each task, with an image's rows together"},
    "precision": {
        "metavar": "POINTS",
        "help": "random rows, until the headline's 95%% interval is within so many points of it; "
        "not with --limit, --sample, --skip_missing or --predict_only",
    },
    "seed": {
        "metavar": "N",
        "help": "for random rows, sampled decoding, the random model and intervals; default: 0",
    },
    "output_path": {"metavar": "PATH", "help": "default: a new folder under results/"},
    "include_path": {"metavar": "DIR", "help": "a folder of more task files"},
    "data_dir": {"metavar": "DIR", "help": "local copies of datasets, looked at before any download"},
    "cache_dir": {"metavar": "DIR", "help": "default: $VL_HARNESS_CACHE, or ~/.cache/vl-harness"},
    "no_cache": _SWITCH | {"help": "neither reuse nor store model outputs; downloads are still kept"},
    "skip_missing": _SWITCH | {"help": "score the rows at hand, fetch no data, and mark the result partial"},
    "skip_unreadable": _SWITCH
    | {"help": "leave out rows with a damaged image or video; the result is partial"},
    "count_failures": _SWITCH | {"help": "count a row that the model fails on as wrong, and go on"},
    "blind": _SWITCH | {"help": "run each task a second time, with its images blanked"},
    "step": {"metavar": "N", "help": "the model's training step, for plots and trackers"},
    "tracker": {
        "action": "append",
        "metavar": "NAME[:K=V,...]",
        "help": "log the scores there, such as tensorboard:log_dir=runs; may be repeated",
    },
    "wandb_args": {"metavar": "K=V,...", "help": "log to Weights & Biases, such as project=vlm,name=base"},
    "metric": {"metavar": "NAME", "help": "default: each task's headline metric"},
    "labels": {
        "action": "append",
        "metavar": "A,B,...",
        "help": "a name for each run, with commas; or repeat the flag, once for each run",
    },
    "keep_order": _SWITCH | {"help": "list the runs as they are given, not by rank or step"},
    "save_embeddings": _SWITCH | {"help": "write each task's vectors to embeddings/TASK.parquet"},
    "ignore": {"metavar": "KEYS", "help": "keys of the tasks that may differ, such as prompt_set,grader"},
    "predict_only": _SWITCH | {"help": "write the samples but no scores; targets are not needed"},
    "trust_remote_code": _SWITCH | {"help": "allow a checkpoint's own code, and metric scripts"},
    "port": {"metavar": "N", "help": "on 127.0.0.1; default: 7878, or a free one if that is taken"},
    "unused_days": {"metavar": "N", "help": "prune only models that no run has used for N days"},
    "dry_run": _SWITCH | {"help": "say what prune would delete, and delete nothing"},
    "log_samples": _SWITCH | {"help": "accepted for lm-eval's sake; samples are always written"},
    "verbosity": {
        "default": "INFO",
        "type": str.upper,
        "choices": ("DEBUG", "INFO", "WARNING", "ERROR"),
        "metavar": "LEVEL",
        "help": "DEBUG (adds tracebacks), INFO, WARNING (hides progress) or ERROR",
    },
}
_LIST_FLAGS = ("tasks", "include_path", "languages", "ignore")
_PAIR_FLAGS = ("model_args", "gen_kwargs", "task_args", "grader_args", "wandb_args")
_PLACES = "include_path data_dir cache_dir trust_remote_code verbosity"
_EVALUATING = (
    "tasks model model_args gen_kwargs task_args system_instruction num_fewshot grader grader_args "
    "batch_size device num_processes limit sample precision seed output_path "
    "no_cache skip_missing skip_unreadable count_failures blind predict_only save_embeddings log_samples "
    "tracker wandb_args"
)
_COMMANDS = {
    "run": ("evaluate a model (the default command)", f"{_EVALUATING} step {_PLACES}"),
    "sweep": ("evaluate several models, or all checkpoints of a training run", f"{_EVALUATING} {_PLACES}"),
    "score": (
        "score saved outputs, with no model",
        "tasks predictions parser grader grader_args task_args limit sample seed output_path skip_missing "
        f"{_PLACES}",
    ),
    "compare": (
        "test whether runs differ from the first one",
        "tasks metric ignore seed output_path verbosity",
    ),
    "report": (
        "write a leaderboard of runs, or one run's report.html again",
        "tasks metric labels keep_order seed output_path verbosity",
    ),
    "view": ("look at the scores and samples of runs in a browser", "port data_dir cache_dir verbosity"),
    "translate": (
        "write a file of machine translations of tasks' texts",
        f"tasks model languages output_path model_args batch_size device limit {_PLACES}",
    ),
    "export": (
        "write tasks for another harness to run",
        f"tasks to model model_args gen_kwargs task_args limit output_path skip_missing {_PLACES}",
    ),
    "list": (
        "show what is installed",
        "kind model model_args include_path cache_dir trust_remote_code verbosity",
    ),
    "new": ("write a working task or plugin to start from", "kind output_path verbosity"),
    "schema": ("print the JSON Schema of task files, for editors", "verbosity"),
    "validate": (
        "check task files, and show their first rows",
        f"model model_args task_args limit {_PLACES}",
    ),
    "data": ("fetch and check tasks' data now, to run offline later", f"task_args limit {_PLACES}"),
    "cache": ("show what the cache holds, or delete parts of it", "unused_days dry_run cache_dir verbosity"),
}
_DIALECT_ONLY = {"required": False, "help": "whose prompts and parser to use; no weights are loaded"}
_DIFFERENCES: dict[tuple[str, str], dict[str, Any]] = {
    ("sweep", "model"): {
        "action": "extend",
        "nargs": "+",
        "help": "a model, or a pattern such as 'hf:run/checkpoint-*'; may be repeated",
    },
    ("sweep", "output_path"): {"help": "gets a folder for each model, and the table; default: results/sweep"},
    ("compare", "tasks"): {"required": False, "help": "names or wildcards; default: all that the runs share"},
    ("compare", "output_path"): {"help": "FILE.json for all figures and flips, FILE.html, or a folder"},
    ("report", "tasks"): {"required": False, "help": "the columns in their order, as names or wildcards"},
    ("report", "metric"): {
        "action": "append",
        "metavar": "NAMES",
        "help": "a column for each of these that a task has; default: its headline metric",
    },
    ("report", "seed"): {"help": "for the tests that resample; default: 0"},
    ("compare", "seed"): {"help": "for the tests that resample; default: 0"},
    ("list", "kind"): {"help": "only the tasks of this kind"},
    ("list", "model"): {"required": False, "help": "only the tasks that it can run; no weights are loaded"},
    ("report", "output_path"): {"help": "default: a folder called leaderboard"},
    ("translate", "output_path"): {"help": "default: translations.jsonl"},
    ("export", "output_path"): {"help": "default: a folder called HARNESS-tasks"},
    ("export", "model"): _DIALECT_ONLY,
    ("new", "output_path"): {"help": "default: a folder called NAME"},
    ("validate", "model"): _DIALECT_ONLY,
    ("validate", "limit"): {"help": "fetch and show the first N rows; without it nothing is fetched"},
}
HANDLERS = {
    "run": "_cli.commands:run",
    "sweep": "_cli.sweeping:sweep",
    "score": "_cli.commands:score",
    "compare": "_cli.analysis:compare",
    "report": "_cli.analysis:report",
    "view": "_cli.viewing:view",
    "translate": "_run.translating:translate",
    "export": "_export.writer:export",
    "list": "_cli.listing:list_installed",
    "new": "_cli.authoring:new",
    "schema": "_cli.authoring:schema",
    "validate": "_cli.authoring:validate",
    "data": "_cli.commands:data",
    "cache": "_cli.caching:cache",
}
"""Each is imported only when chosen, so that `list` stays quick."""
LISTS = ("tasks", "models", "kinds", "parsers", "metrics")
_WHAT_TO_TRY = """\
vl-harness evaluates vision-language models. Try:

  vl-harness --tasks demo --model random
      a whole run on drawn scenes, with nothing to download
  vl-harness --tasks valse --model hf:florence-2 --limit 20
      a real model on the first rows of a benchmark; both are downloaded
  vl-harness list tasks coco
      the tasks with a word in their name
  vl-harness view results/FOLDER
      a run's scores and samples in a browser
  vl-harness new task my_task
      a task file to start from, for your own data

`vl-harness --help` has all commands and flags."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {escaped(message)}\nSee `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("vl-harness", version("vl-harness"))
        parser.exit()


class _Repeatable(argparse.Action):
    """Keeps every value of a flag that merges. Of another it keeps the last, and notes the repeat."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        given = vars(namespace)
        if self.dest in (*_LIST_FLAGS, *_PAIR_FLAGS):
            given.setdefault(self.dest, []).extend(values if isinstance(values, list) else [values])
        else:
            given[self.dest] = values
            given.setdefault("single_flags", []).append(self.dest)


def _build(command: str) -> _Parser:
    summary, flags = _COMMANDS[command]
    commands = "\n".join(f"  {name:11}{text}" for name, (text, _) in _COMMANDS.items())
    parser = _Parser(
        prog="vl-harness" if command == "run" else f"vl-harness {command}",
        usage="vl-harness [COMMAND] --tasks TASKS --model PLUGIN:NAME [options]"
        if command == "run"
        else None,
        description=f"Evaluates vision-language models.\n\ncommands:\n{commands}"
        if command == "run"
        else summary,
        epilog="Every flag also works with hyphens, as in --batch-size.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    if command == "list":
        parser.add_argument("what", nargs="?", default="tasks", choices=LISTS)
        parser.add_argument("pattern", nargs="?", metavar="PATTERN", help="a part of a name, or a wildcard")
    if command in ("compare", "report", "view"):
        parser.add_argument("runs", nargs="+", metavar="RUN", help="the output folder of a run")
    if command == "new":
        parser.add_argument("what", choices=("task", "plugin"), help="what to write")
        parser.add_argument("name", metavar="NAME", help="its name")
    if command == "cache":
        parser.add_argument("action", nargs="?", default="list", choices=("list", "prune"))
        parser.add_argument(
            "items",
            nargs="*",
            default=[],
            metavar="ITEM",
            help="to prune: a model's ID, models, data, tuned or hashes",
        )
    if command in ("validate", "data"):
        parser.add_argument("tasks", nargs="+", metavar="TASK", help=_FLAGS["tasks"]["help"])
    for name in flags.split():
        options = {"action": _Repeatable, **_FLAGS[name], **_DIFFERENCES.get((command, name), {})}
        parser.add_argument(f"--{name}", **options)
    return parser


def parse_arguments(argv: Sequence[str]) -> dict[str, Any]:
    """The command and its flags, by the names of the Python arguments."""
    words = list(argv)
    if not words:
        print(_WHAT_TO_TRY)
        raise SystemExit(0)
    command = "run" if words[0].startswith("-") else words.pop(0)
    if command not in _COMMANDS:
        _build("run").error(unknown_name("command", command, _COMMANDS))
    parser, known = (
        _build(command),
        [f"--{name}" for name in (*_COMMANDS[command][1].split(), "help", "version")],
    )
    for index, word in enumerate(words):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flag = f"--{name.replace('-', '_')}"
            if flag not in known:
                parser.error(unknown_name("flag", f"--{name}", known))
            words[index] = flag + equals + value
    parse = parser.parse_intermixed_args if command in ("cache", "list") else parser.parse_args
    arguments = vars(parse(words)) | {"command": command}
    arguments.pop("log_samples", None)
    return arguments


def merge_repeats(arguments: dict[str, Any]) -> None:
    """Gives each flag one value. It is a step of its own because it warns, so the log has to be set up."""
    from vl_tasks._base.progress import log

    for name, count in Counter(arguments.pop("single_flags", ())).items():
        if count > 1:
            log.warning(
                "--%s is given %d times. The last value, '%s', is used.", name, count, arguments[name]
            )
    for name in arguments.keys() & _LIST_FLAGS:
        arguments[name] = ",".join(arguments[name])
    for name in arguments.keys() & _PAIR_FLAGS:
        from vl_tasks._run.settings import merged_arguments

        arguments[name] = merged_arguments(arguments[name], f"--{name}")
