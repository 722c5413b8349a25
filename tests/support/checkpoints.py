"""Small checkpoints with random weights, built from the real transformers classes."""

import json

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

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


def chat_template(image):
    return (
        "{% for m in messages %}{{ m.role }}\n{% for c in m.content %}"
        "{{ c.text if c.type == 'text' else '" + image + "'.replace('image_pad', c.type + '_pad') }}"
        "{% endfor %}</s>{% endfor %}"
        "{% if add_generation_prompt %}assistant\n{% endif %}"
    )


def clip():
    tok = tokenizer(framing="<s> $A </s>")
    tok.model_max_length = 77
    vision = VISION | {"initializer_range": 0.02}  # the usual scale, since tests train this one
    config = tf.CLIPConfig(text_config=text_config(tok, TOWER), vision_config=vision, projection_dim=16)
    return tf.CLIPModel(config), tf.CLIPProcessor(tf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE), tok)


def siglip():
    tok = tokenizer(framing="$A </s>")
    config = tf.SiglipConfig(text_config=text_config(tok, TOWER), vision_config=VISION)
    return tf.SiglipModel(config), tf.SiglipProcessor(tf.SiglipImageProcessor(size=SQUARE), tok)


def siglip2():
    tok = tokenizer(framing="$A </s>")
    tok.padding_side = "left"
    config = tf.Siglip2Config(text_config=text_config(tok, TOWER), vision_config=TOWER)
    return tf.Siglip2Model(config), tf.Siglip2Processor(tf.Siglip2ImageProcessor(), tok)


def align():
    tok = tokenizer(framing="<s> $A </s>")
    vision = {
        "image_size": 32,
        "kernel_sizes": [3, 3],
        "in_channels": [32, 16],
        "out_channels": [16, 24],
        "strides": [1, 2],
        "num_block_repeats": [1, 1],
        "expand_ratios": [1, 6],
        "width_coefficient": 1.0,
        "depth_coefficient": 1.0,
        "hidden_dim": 24,
        "initializer_range": 0.3,
    }
    config = tf.AlignConfig(
        text_config=text_config(tok, TOWER), vision_config=vision, projection_dim=24, initializer_range=0.3
    )
    return tf.AlignModel(config), tf.AlignProcessor(tf.EfficientNetImageProcessor(size=SQUARE), tok)


def gpt2():
    tok = tokenizer()
    config = tf.GPT2Config(**text_config(tok, {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 128}))
    return tf.GPT2LMHeadModel(config), tok


def _qwen(name, vision, patch=14):
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    tok = tokenizer(marks)
    start, image, end, video = tok.convert_tokens_to_ids(marks)
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 10000.0}
    config = getattr(tf, f"{name}Config")(
        text_config=text_config(tok, rope_parameters=rope, head_dim=16),
        vision_config={"depth": 2, "num_heads": 2, "patch_size": patch, "initializer_range": 0.3} | vision,
        image_token_id=image,
        video_token_id=video,
        vision_start_token_id=start,
        vision_end_token_id=end,
    )
    processor = getattr(tf, f"{name}Processor")(
        tf.Qwen2VLImageProcessor(patch_size=patch, min_pixels=56 * 56, max_pixels=112 * 112),
        tok,
        tf.Qwen3VLVideoProcessor() if name == "Qwen3VL" else tf.Qwen2VLVideoProcessor(),
        chat_template=chat_template("".join(marks[:3])),
    )
    model = getattr(tf, f"{name}ForConditionalGeneration")(config)
    # As in the released checkpoints.
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=1.3)
    return model, processor


def qwen2_vl():
    return _qwen("Qwen2VL", {"embed_dim": 32, "hidden_size": 32})


def qwen2_5_vl():
    vision = {"hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 32, "fullatt_block_indexes": [1]}
    return _qwen("Qwen2_5_VL", vision)


def qwen3_vl():
    vision = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "out_hidden_size": 32,
        "deepstack_visual_indexes": [0],
    }
    return _qwen("Qwen3VL", vision | {"num_position_embeddings": 16}, patch=16)


def paligemma():
    tok = tokenizer(named={"image_token": "<image>"})
    images = tf.SiglipImageProcessor(size=SQUARE)
    images.image_seq_length = 16
    processor = tf.PaliGemmaProcessor(images, tok)
    config = tf.PaliGemmaConfig(
        text_config=text_config(tok, model_type="gemma", head_dim=16),
        vision_config=VISION | {"model_type": "siglip_vision_model", "vision_use_head": False},
        image_token_index=tok.image_token_id,
        vocab_size=len(tok),
        projection_dim=32,
        hidden_size=32,
    )
    return tf.PaliGemmaForConditionalGeneration(config), processor


def kosmos2():
    processor = tf.Kosmos2Processor(tf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE), tokenizer())
    text = {"embed_dim": 32, "layers": 2, "ffn_dim": 64, "attention_heads": 2, "init_std": 0.3}
    config = tf.Kosmos2Config(text_config=text_config(processor.tokenizer, text), vision_config=VISION)
    model = tf.Kosmos2ForConditionalGeneration(config)
    model.generation_config.update(no_repeat_ngram_size=3)
    return model, processor


def internvl():
    named = {
        "start_image_token": "<img>",
        "end_image_token": "</img>",
        "context_image_token": "<IMG_CONTEXT>",
        "video_token": "<video>",
    }
    tok = tokenizer(named=named)
    config = tf.InternVLConfig(
        text_config=text_config(tok, model_type="qwen2"),
        vision_config=VISION,
        image_token_id=tok.context_image_token_id,
        image_seq_length=4,
    )
    processor = tf.InternVLProcessor(
        tf.GotOcr2ImageProcessor(size=SQUARE, max_patches=4),
        tok,
        tf.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=chat_template("<IMG_CONTEXT>"),
    )
    return tf.InternVLForConditionalGeneration(config), processor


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
        chat_template=chat_template("<image>"),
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
    processor = tf.Idefics3Processor(images, tok, image_seq_len=4, chat_template=chat_template("<image>"))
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


def owlv2():
    tok = tokenizer(framing="$A </s>")  # a query that starts with id 0 is taken for padding
    config = tf.Owlv2Config(text_config=text_config(tok, TOWER), vision_config=VISION, projection_dim=32)
    tok.model_max_length = 16
    model = tf.Owlv2ForObjectDetection(config)
    for parameter in (*model.class_head.parameters(), *model.box_head.parameters()):
        torch.nn.init.normal_(parameter, std=0.05)  # the default saturates every score
    return model, tf.Owlv2Processor(tf.Owlv2ImageProcessor(size=SQUARE), tok)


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
    torch.manual_seed(seed)
    if name == "open_clip":
        open_clip_folder(folder)
        return
    model, processor = globals()[name]()
    model.to(dtype).save_pretrained(folder)
    processor.save_pretrained(folder)
