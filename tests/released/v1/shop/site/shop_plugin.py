"""A plugin written for the first release. Two of its names have since become built-in ones."""

import vl_tasks


class Shop(vl_tasks.Model):
    dialect = "gemini"

    def __init__(self, skill=3, api_key=None):
        self.skill = skill

    def fingerprint(self):
        return {}

    def generate(self, batch):
        return [f"say {'A' if item.image.getpixel((0, 0))[0] < self.skill else 'B'}" for item in batch]

    def score(self, batch):
        return [float(len(item.text) % self.skill + item.image.getpixel((0, 0))[0]) for item in batch]


class Lengths(vl_tasks.Kind):
    protocols = ("generate",)
    default_prompt = "Describe it."
    default_metrics = ("excess",)

    @property
    def columns(self):
        return {"image": vl_tasks.Column(is_image=True), "question": vl_tasks.Column(str, is_target=True)}

    def infer(self, samples, asking):
        texts = yield [
            vl_tasks.Request("generate", image=each["image"], prompt=asking.prompt(each)) for each in samples
        ]
        return [vl_tasks.Answer(each.text) for each in texts]

    def predict(self, sample, answer, parse):
        return vl_tasks.Prediction(len(answer.output))

    def target(self, sample, answer):
        return len(sample["question"])


def says_a(predictions, targets):
    return [said == "A" for said in predictions]


def excess(predictions, targets):
    return [said - wanted for said, wanted in zip(predictions, targets, strict=True)]


@vl_tasks.hookimpl
def vl_parsers():
    return {"gemini": lambda text, frame: vl_tasks.Parsed(text=text.removeprefix("say "))}


@vl_tasks.hookimpl
def vl_kinds():
    return {"lengths": Lengths}


@vl_tasks.hookimpl
def vl_metrics():
    return [
        vl_tasks.Metric(name="normalized_match", kinds=["vqa"], compute=says_a),
        vl_tasks.Metric(name="excess", kinds=["lengths"], compute=excess, table_scale=1),
    ]
