"""Saves an adapter as peft does, and runs it."""

import json
from pathlib import Path

import peft
import torch
import transformers as tf

from stand_ins import network_class
from support.files import foil_task
from vl_tasks import evaluate


def save_adapter(base, config=None, seed=0, auto=None, **options):
    """Writes adapter/, with no processor, and merged/."""
    torch.manual_seed(seed)
    auto = auto or network_class(json.loads(Path(base, "config.json").read_bytes()))
    options = {"target_modules": ["q_proj", "v_proj"], "r": 4, "init_lora_weights": False} | options
    wrapped = peft.get_peft_model(
        auto.from_pretrained(base, dtype=torch.float32), config or peft.LoraConfig(**options)
    )
    wrapped.save_pretrained("adapter")
    if not wrapped.active_peft_config.is_prompt_learning:
        wrapped.merge_and_unload().save_pretrained("merged")
        tf.AutoProcessor.from_pretrained(base).save_pretrained("merged")


def outputs(model, task=None, **model_args):
    results = evaluate(f"hf:{model}", task or foil_task(), model_args=model_args, limit=3)
    return [line["output"] for lines in results["samples"].values() for line in lines]
