"""Tasks whose requests are conversations, and what plain transformers answers to the same turns."""

import av
import torch
import transformers as tf
from PIL import Image
from transformers.video_utils import VideoMetadata

from support.files import jsonl, write, write_task

NEW_TOKENS = 5


def turn(role, *parts):
    """A part is a file's name, a text, or a ready part."""

    def content(part):
        if isinstance(part, dict):
            return part
        if part.endswith((".png", ".jpg")):
            return {"type": "image", "image": Image.open(part).convert("RGB")}
        return {"type": "text", "text": part}

    return {"role": role, "content": [*map(content, parts)]}


def question_task(name, rows, examples=(), **keys):
    """Rows and examples are dictionaries with a `question` and any media; an example also has `answers`."""
    if examples:
        write(f"{name}_examples.jsonl", jsonl(examples))
        keys["fewshot"] = {"n": len(examples), "dataset": f"{name}_examples.jsonl"}
    keys.setdefault("generation", {"max_new_tokens": NEW_TOKENS})
    rows = [{"answers": ["a"]} | row for row in rows]
    return write_task(name, "vqa", rows, prompt="{{ question }}", metrics=["exact_match"], **keys)


def clip(path, count, span=None):
    """The middle frames of so many equal parts of a video, with its metadata as transformers reads it."""
    with av.open(str(path)) as container:
        rate = float(container.streams.video[0].average_rate)
        frames = [frame.to_image() for frame in container.decode(video=0)]
    first, end = span or (0, len(frames))
    indices = [first + int((n + 0.5) * (end - first) / count) for n in range(count)]
    metadata = VideoMetadata(end - first, fps=rate, duration=len(frames) / rate, frames_indices=indices)
    return {"type": "video", "video": [frames[n] for n in indices]}, metadata


class Plain:
    """`apply_chat_template`, and then `generate` or `forward`, for one conversation at a time."""

    def __init__(self, folder):
        self.network = tf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.processor = tf.AutoProcessor.from_pretrained(folder)

    def inputs(self, turns, metadata=None):
        has_begun = turns[-1]["role"] == "assistant"
        return self.processor.apply_chat_template(
            turns,
            add_generation_prompt=not has_begun,
            continue_final_message=has_begun,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"do_sample_frames": False, "video_metadata": metadata} if metadata else {},
        )

    def reply(self, turns, metadata=None, max_new_tokens=NEW_TOKENS, **settings):
        inputs = self.inputs(turns, metadata)
        ends = self.network.generation_config.eos_token_id or self.processor.tokenizer.eos_token_id
        ends = torch.tensor(ends).flatten().tolist()
        [ids] = self.network.generate(
            **inputs, max_new_tokens=max_new_tokens, do_sample=False, eos_token_id=ends, **settings
        )
        return self.processor.decode([n for n in ids[inputs.input_ids.shape[1] :].tolist() if n not in ends])

    @torch.no_grad()
    def mean_logprob(self, turns, whole):
        """Of the tokens that the conversation `whole` has beyond `turns`."""
        start, inputs = self.inputs(turns).input_ids.shape[1], self.inputs(whole)
        logits = self.network(**inputs).logits[0, start - 1 : -1]
        return -torch.nn.functional.cross_entropy(logits, inputs.input_ids[0, start:]).item()
