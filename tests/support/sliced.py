"""A third party's kind with groups of rows, a column for its prompt, and a metric of each form."""

import random

import numpy

from support.fakes import saying
from support.files import write_task
from vl_tasks import hookimpl
from vl_tasks.kind import Answer, Column, Kind, Prediction, as_text
from vl_tasks.metric import Metric
from vl_tasks.types import Request


class YesOrNo(Kind):
    protocols = ("generate",)
    columns = {
        "image": Column(is_image=True),
        "question": Column(as_text, for_prompt_only=True),
        "pair": Column(as_text, required=False),
        "answer": Column(as_text, is_target=True),
    }
    default_metrics = ("right", "precise", "yeses")
    rows_are_independent = True

    def infer(self, samples, setup):
        replies = yield [
            Request("generate", image=each["image"], prompt=each["question"]) for each in samples
        ]
        return [Answer(reply.text) for reply in replies]

    def predict(self, sample, answer, parse):
        return Prediction(answer.output)

    def target(self, sample, answer):
        return sample["answer"]

    def row_group(self, sample):
        return sample.values.get("pair")


def right(predictions, targets):
    return [float(said == true) for said, true in zip(predictions, targets, strict=True)]


def precise(predictions, targets):
    said, true = numpy.array(predictions) == "yes", numpy.array(targets) == "yes"
    return lambda weights: weights @ (said & true) / (weights @ said) if weights @ said else None


def yeses(predictions, targets):
    if "yes" not in targets:
        raise ValueError("no row is a yes")
    return float(predictions.count("yes"))


class Plugin:
    def __init__(self, kind=YesOrNo):
        self._kind = kind

    @hookimpl
    def vl_kinds(self):
        return {"yes_or_no": self._kind}

    @hookimpl
    def vl_metrics(self):
        return [
            Metric(name=each.__name__, kinds=["yes_or_no"], compute=each, rows_are_independent=each is right)
            for each in (right, precise, yeses)
        ]


PLUGIN = Plugin()


def rows_of_topics(count=60, topics=("art", "law", "maths"), seed=0):
    rng = random.Random(seed)
    return [
        {
            "id": f"q{n}",
            "image": f"{rng.randrange(20)}.png",
            "question": f"{seed} {n}?",
            "answer": rng.choice(["yes", "no"]),
            "topic": rng.choice(topics),
        }
        for n in range(count)
    ]


def yes_or_no_task(rows, name="quiz", **keys):
    return write_task(name, "yes_or_no", rows, **keys)


def guess(question, salt=""):
    return random.Random(salt + question).choice(["yes", "no"])


def guesser(salt=""):
    return saying(lambda item: guess(item.prompt, salt), identity={"salt": salt})
