"""Small checkpoints with random weights.

Those in `RELEASED` are a release's own files, shrunk. For the others no released file was at hand, so they are
built from transformers' classes.
"""

import json
from pathlib import Path

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from stand_ins import restated, write_stand_in
from stand_ins.unpublished import chat_template

CORPUS = [
    "a red circle and a blue square, a green triangle and a yellow circle",
    "Describe this image in one sentence. Give the bounding box of: the cat on the left",
]
DECODER = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
}
TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = TOWER | {"image_size": 32, "patch_size": 8, "initializer_range": 0.3}
SQUARE = {"height": 32, "width": 32}


RELEASED = {
    "align": "kakaobrain/align-base",
    "clip": "openai/clip-vit-base-patch32",
    "internvl": "OpenGVLab/InternVL3-1B-hf",
    "owlv2": "google/owlv2-base-patch16-ensemble",
    "paligemma": "google/paligemma-3b-pt-224",
    "qwen2_5_vl": "Qwen/Qwen2.5-VL-3B-Instruct",
    "qwen3_vl": "Qwen/Qwen3-VL-4B-Thinking",
    "siglip2": "google/siglip2-base-patch16-naflex",
}
# Many tests run these, so their images are made small too: by file, then by tower or key.
SMALL_IMAGES = {
    "clip": {
        "config": {"vision_config": {"image_size": 32, "patch_size": 8}},
        "preprocessor_config": {"image_processor_type": "CLIPImageProcessor", "size": 32, "crop_size": 32},
    },
    "internvl": {
        "config": {"image_seq_length": 4, "vision_config": {"image_size": [56, 56]}},
        "preprocessor_config": {"size": {"height": 56, "width": 56}, "max_patches": 4},
        "processor_config": {"image_seq_length": 4},
    },
    "owlv2": {
        "config": {"vision_config": {"image_size": 64}},
        "preprocessor_config": {"size": {"height": 64, "width": 64}},
    },
    "paligemma": {
        "config": {"vision_config": {"image_size": 56}},
        "preprocessor_config": {
            "image_processor_type": "SiglipImageProcessor",
            "size": {"height": 56, "width": 56},
            "image_seq_length": 16,
        },
    },
    "qwen2_5_vl": {"preprocessor_config": {"max_pixels": 112 * 112}},
    "qwen3_vl": {"preprocessor_config": {"size": {"shortest_edge": 56 * 56, "longest_edge": 112 * 112}}},
}


def merged(files, changes):
    return files | {
        key: merged(files.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def tokenizer(specials=(), named=None, framing=None, cls=tf.PreTrainedTokenizerFast):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=330,
        special_tokens=["<s>", "<pad>", "<unk>", "</s>", *specials, *(named or {}).values()],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(CORPUS, trainer)
    if framing:
        backend.post_processor = processors.TemplateProcessing(
            framing, special_tokens=[("<s>", 0), ("</s>", 3)]
        )
    return cls(
        tokenizer_object=backend,
        bos_token="<s>",
        pad_token="<pad>",
        unk_token="<unk>",
        eos_token="</s>",
        extra_special_tokens=named or {},
    )


def text_config(tok, base=DECODER, **more):
    return base | {"vocab_size": len(tok), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 3} | more


def siglip():
    tok = tokenizer(framing="$A </s>")
    config = tf.SiglipConfig(text_config=text_config(tok, TOWER), vision_config=VISION)
    return tf.SiglipModel(config), tf.SiglipProcessor(tf.SiglipImageProcessor(size=SQUARE), tok)


def gpt2():
    tok = tokenizer()
    config = tf.GPT2Config(**text_config(tok, {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 128}))
    return tf.GPT2LMHeadModel(config), tok


def t5():
    tok = tokenizer(framing="$A </s>")
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {language}: "}
        for code, language in (("de", "German"), ("fr", "French"))
    }
    sizes = {"d_model": 32, "d_ff": 32, "d_kv": 16, "num_layers": 1, "num_heads": 2}
    config = tf.T5Config(**text_config(tok, sizes, decoder_start_token_id=1, task_specific_params=tasks))
    return tf.T5ForConditionalGeneration(config), tok


def qwen2_vl():
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    tok = tokenizer(marks)
    start, image, end, video = tok.convert_tokens_to_ids(marks)
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 10000.0}
    config = tf.Qwen2VLConfig(
        text_config=text_config(tok, rope_parameters=rope, head_dim=16),
        vision_config={
            "depth": 2,
            "num_heads": 2,
            "embed_dim": 32,
            "hidden_size": 32,
            "initializer_range": 0.3,
        },
        image_token_id=image,
        video_token_id=video,
        vision_start_token_id=start,
        vision_end_token_id=end,
    )
    processor = tf.Qwen2VLProcessor(
        tf.Qwen2VLImageProcessor(min_pixels=56 * 56, max_pixels=112 * 112),
        tok,
        tf.Qwen2VLVideoProcessor(),
        chat_template=chat_template("".join(marks[:3]), "</s>"),
    )
    model = tf.Qwen2VLForConditionalGeneration(config)
    # As in the released checkpoints.
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=1.3)
    return model, processor


def kosmos2():
    processor = tf.Kosmos2Processor(tf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE), tokenizer())
    text = {"embed_dim": 32, "layers": 2, "ffn_dim": 64, "attention_heads": 2, "init_std": 0.3}
    config = tf.Kosmos2Config(text_config=text_config(processor.tokenizer, text), vision_config=VISION)
    model = tf.Kosmos2ForConditionalGeneration(config)
    model.generation_config.update(no_repeat_ngram_size=3)
    return model, processor


def _llava(name, **more):
    tok = tokenizer(named={"image_token": "<image>"}, framing="<s> $A")
    config = getattr(tf, f"{name}Config")(
        text_config=text_config(tok, model_type="llama"),
        vision_config=VISION | {"model_type": "clip_vision_model"},
        image_token_index=tok.image_token_id,
        vision_feature_layer=-1,
        **more,
    )
    processor = getattr(tf, f"{name}Processor")(
        getattr(tf, f"{name}ImageProcessor")(size={"shortest_edge": 32}, crop_size=SQUARE, **more),
        tok,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=chat_template("<image>", "</s>"),
    )
    return getattr(tf, f"{name}ForConditionalGeneration")(config), processor


def llava():
    return _llava("Llava")


def llava_next():
    """An architecture that the plugin does not know."""
    return _llava("LlavaNext", image_grid_pinpoints=[[32, 64], [64, 32]])


def idefics3():
    tiles = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    tok = tokenizer(["<fake_token_around_image>", "<image>", "<end_of_utterance>", "<global-img>", *tiles])
    config = tf.Idefics3Config(
        text_config=text_config(tok, model_type="llama"),
        vision_config=VISION,
        image_token_id=tok.convert_tokens_to_ids("<image>"),
        pad_token_id=1,
    )
    images = tf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = tf.Idefics3Processor(
        images, tok, image_seq_len=4, chat_template=chat_template("<image>", "</s>")
    )
    return tf.Idefics3ForConditionalGeneration(config), processor


RESNET = {"model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8, 8, 8, 8], "depths": [1, 1, 1, 1]}
SHAPES = dict(enumerate(["triangle", "Circle", "N/A"]))


def detr():
    sizes = {
        "d_model": 32,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    }
    config = tf.DetrConfig(backbone_config=RESNET, num_queries=8, id2label=SHAPES, init_std=0.3, **sizes)
    return tf.DetrForObjectDetection(config), tf.DetrImageProcessor(
        size={"shortest_edge": 64, "longest_edge": 99}
    )


def blip():
    tok = tokenizer(framing="<s> $A </s>")
    text = text_config(tok, TOWER, encoder_hidden_size=32, initializer_range=0.3, sep_token_id=3)
    config = tf.BlipConfig(text_config=text, vision_config=VISION, initializer_range=0.3)
    return tf.BlipForImageTextRetrieval(config), tf.BlipProcessor(tf.BlipImageProcessor(size=SQUARE), tok)


def grounding_dino():
    # The model finds the ends of the categories by BERT's token ids.
    words = [f"[unused{n}]" for n in range(1040)]
    words[0], words[100:104], words[1012] = "[PAD]", ["[UNK]", "[CLS]", "[SEP]", "[MASK]"], "."
    words[1030:1034] = ["circle", "square", "tri", "##angle"]
    tok = tf.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    swin = {
        "model_type": "swin",
        "embed_dim": 8,
        "depths": [1] * 4,
        "num_heads": [1] * 4,
        "out_indices": [2, 3, 4],
    }
    sizes = {
        "d_model": 32,
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    }
    config = tf.GroundingDinoConfig(
        backbone_config=swin,
        text_config=TOWER | {"model_type": "bert", "vocab_size": 1040},
        num_queries=6,
        **sizes,
    )
    images = tf.GroundingDinoImageProcessor(size={"shortest_edge": 224, "longest_edge": 320})
    return tf.GroundingDinoForObjectDetection(config), tf.GroundingDinoProcessor(images, tok)


def segformer():
    config = tf.SegformerConfig(
        hidden_sizes=[8] * 4,
        depths=[1] * 4,
        num_attention_heads=[1] * 4,
        decoder_hidden_size=8,
        id2label=dict(enumerate(["sky", "wall", "building"])),
        initializer_range=0.5,
    )
    return tf.SegformerForSemanticSegmentation(config), tf.SegformerImageProcessor(
        size={"height": 64, "width": 64}
    )


def mask2former():
    sizes = {"feature_size": 32, "mask_feature_size": 32, "hidden_dim": 32, "dim_feedforward": 32}
    backbone = RESNET | {"out_indices": [1, 2, 3, 4]}
    config = tf.Mask2FormerConfig(
        backbone_config=backbone, encoder_layers=1, decoder_layers=2, num_queries=6, id2label=SHAPES, **sizes
    )
    return tf.Mask2FormerForUniversalSegmentation(config), tf.Mask2FormerImageProcessor(
        size={"height": 64, "width": 64}
    )


def open_clip_folder(folder):
    import open_clip
    from safetensors.torch import save_file

    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 1},
        "text_cfg": {"context_length": 16, "width": 16, "heads": 2, "layers": 1},
    }
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")


DUAL_ENCODERS = ["clip", "siglip", "siglip2", "align"]
CHAT_MODELS = [
    "idefics3",
    "internvl",
    "kosmos2",
    "llava",
    "llava_next",
    "paligemma",
    "qwen2_vl",
    "qwen2_5_vl",
    "qwen3_vl",
]


def build(name, folder, seed=0, dtype=torch.float32):
    if name == "florence2":
        from train_small_florence2 import make_checkpoint

        make_checkpoint(folder, steps=0, seed=seed)
        return
    if name in RELEASED:
        files = merged(restated(RELEASED[name]), SMALL_IMAGES.get(name, {}))
        files["config"]["torch_dtype"] = str(dtype).removeprefix("torch.")
        # Tests train CLIP, which needs the usual scale.
        write_stand_in(files, Path(folder), seed=seed, dtype=dtype, gain=None if name == "clip" else 1.5)
        return
    torch.manual_seed(seed)
    if name == "open_clip":
        open_clip_folder(folder)
        return
    model, processor = globals()[name]()
    model.to(dtype).save_pretrained(folder)
    processor.save_pretrained(folder)
