"""A real `Trainer` for a small CLIP. It draws on every random generator, so any disturbance shows in its loss."""

import io
import random

import numpy
import transformers as tf
from PIL import Image

from support.files import image_bytes

SCORE = "pairs/pairwise_accuracy"


def clip_with_dropout(folder):
    config = tf.AutoConfig.from_pretrained(folder)
    config.text_config.attention_dropout = config.vision_config.attention_dropout = 0.3
    return tf.AutoModel.from_pretrained(folder, config=config)


def clip_trainer(folder, **arguments):
    processor = tf.AutoProcessor.from_pretrained(folder)

    def collate(numbers):
        images = [Image.open(io.BytesIO(image_bytes(f"{number}.png"))) for number in numbers]
        turned = [image.rotate(random.uniform(0, 20) + numpy.random.uniform(0, 20)) for image in images]
        texts = [f"caption {number}" for number in numbers]
        return {
            **processor(text=texts, images=turned, padding=True, return_tensors="pt"),
            "return_loss": True,
        }

    settings = {
        "max_steps": 6,
        "logging_steps": 1,
        "learning_rate": 1e-3,
        "save_strategy": "no",
        "use_cpu": True,
    }
    settings |= {"per_device_train_batch_size": 4, "report_to": "none", "remove_unused_columns": False}
    return tf.Trainer(
        clip_with_dropout(folder),
        tf.TrainingArguments("trained", disable_tqdm=True, **settings | arguments),
        data_collator=collate,
        train_dataset=list(range(12)),
        eval_dataset=list(range(4)),
        processing_class=processor,
    )
