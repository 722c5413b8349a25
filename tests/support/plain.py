"""Runs a task on a checkpoint through the command line, and holds it against transformers used directly."""

import json
from pathlib import Path

import pytest
import torch
import transformers as tf
from PIL import Image

from stand_ins import model_type, network_class
from support.files import foil_task, image_bytes, video_bytes, write, write_task
from vl_tasks._types import masks

TEXTS = ["a red circle", "the Blue square on the left, and a cat", "this"]
SIZES = [(96, 64), (64, 80), (96, 64)]


def assert_equals_transformers(cli, folder):
    config = json.loads((folder / "config.json").read_bytes())
    for number, size in enumerate(SIZES):
        write(f"{number}.png", image_bytes(number, size))
    kind = model_type(config)
    if config.get("architectures") == ["ViltForVisualQuestionAnswering"]:
        kind = "vilt_vqa"
    network = network_class(config).from_pretrained(folder, dtype=torch.float32)

    def run(task, flags=""):
        outcome = cli(f"--tasks {task} --model hf:{folder} {flags}")
        assert "stock path" not in outcome.err
        return outcome.samples(Path(task).stem)

    with torch.no_grad():
        CHECKS.get(kind, chat)(run, network, folder)


def picture(line):
    return Image.open(line["inputs"]["image"])


def pairs():
    return foil_task(
        rows=[{"image": f"{n}.png", "caption": TEXTS[n], "foil": TEXTS[n - 1]} for n in range(3)]
    )


def questions(**keys):
    rows = [{"image": f"{n // 2}.png", "question": text, "answers": ["a"]} for n, text in enumerate(TEXTS)]
    return write_task("questions", "vqa", rows, generation={"max_new_tokens": 5}, **keys)


def assert_same_texts(lines, expected):
    assert [line["output"] for line in lines] == expected
    assert len(set(expected)) > 1


def florence2(run, network, folder):
    processor = tf.AutoProcessor.from_pretrained(folder)
    lines, expected = run(questions()), []
    for line in lines:
        inputs = processor(images=picture(line), text=line["inputs"]["question"], return_tensors="pt")
        ids = network.generate(**inputs, max_new_tokens=5)
        expected += processor.batch_decode(ids, skip_special_tokens=False)
    assert_same_texts(lines, expected)


def chat(run, network, folder):
    processor = tf.AutoProcessor.from_pretrained(folder)
    ends = network.generation_config.eos_token_id or processor.tokenizer.eos_token_id
    ends = torch.tensor(ends).flatten().tolist()
    lines, expected = run(questions(prompt="{{ question }}")), []
    for line in lines:
        question = line["inputs"]["question"]
        if processor.chat_template:
            parts = [{"type": "image", "image": picture(line)}, {"type": "text", "text": question}]
            inputs = processor.apply_chat_template(
                [{"role": "user", "content": parts}],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
            )
        else:
            inputs = processor(images=picture(line), text=f"<image>{question}", return_tensors="pt")
            inputs.pop("labels", None)
        ids = network.generate(**inputs, max_new_tokens=5, do_sample=False, eos_token_id=ends)[
            0, inputs.input_ids.shape[1] :
        ]
        expected.append(processor.decode([token for token in ids.tolist() if token not in ends]))
    assert_same_texts(lines, expected)


def dual_encoder(run, network, folder):
    processor = tf.PROCESSOR_MAPPING[type(network.config)].from_pretrained(folder)
    is_siglip = "siglip" in network.config.model_type
    padding = {"padding": "max_length", "max_length": 64, "return_attention_mask": False} if is_siglip else {}
    for line in run(pairs()):
        text = line["inputs"]["caption"]
        text = text.lower() if network.config.model_type == "siglip2" else text
        output = network(**processor(images=picture(line), text=text, return_tensors="pt", **padding))
        cosine = torch.cosine_similarity(output.image_embeds, output.text_embeds).item()
        assert line["output"]["caption"] == pytest.approx(cosine, abs=1e-5)
        assert line["output"]["caption"] != line["output"]["foil"]


def xclip(run, network, folder):
    import av

    processor = tf.AutoProcessor.from_pretrained(folder, crop_size=network.config.vision_config.image_size)
    count = network.config.vision_config.num_frames
    clips = [write(f"{n}.mp4", video_bytes([(60 * n + 7 * k) % 250 for k in range(count)])) for n in range(3)]
    row = {"query_text": TEXTS[0], "candidate_videos": list(map(str, clips)), "relevant": [0]}
    vectors = []
    for clip in clips:
        with av.open(clip) as container:
            frames = [frame.to_image() for frame in container.decode(video=0)]
        output = network(**processor(videos=frames, text=TEXTS[0], return_tensors="pt"))
        vectors.append(output.video_embeds[0])
    rows = [row | {"query_text": text, "relevant": [n]} for text in TEXTS for n in range(3)]
    for line, row in zip(
        run(write_task("clips", "candidate_ranking", rows, frames=count)), rows, strict=True
    ):
        text = network.get_text_features(**processor.tokenizer(row["query_text"], return_tensors="pt"))
        scores = torch.stack(vectors) @ text.pooler_output[0]
        assert line["output"]["ranks"][0][0] == (scores >= scores[row["relevant"][0]]).sum()


def matcher(run, network, folder):
    if network.config.model_type == "bridgetower":
        crop = {"shortest_edge": network.config.vision_config.image_size}
        images = tf.BridgeTowerImageProcessor.from_pretrained(folder, crop_size=crop)
        processor = tf.BridgeTowerProcessor(images, tf.RobertaTokenizer.from_pretrained(folder))
    else:
        processor = tf.AutoProcessor.from_pretrained(folder)
    for line in run(pairs()):
        for side in ("caption", "foil"):
            inputs = processor(images=picture(line), text=line["inputs"][side], return_tensors="pt")
            [logits] = network(**inputs)[0]
            probability = logits.softmax(0)[1] if len(logits) == 2 else logits.sigmoid()
            assert line["output"]["match_probability"][side] == pytest.approx(probability.item(), abs=1e-5)
        assert line["output"]["caption"] != line["output"]["foil"]


def answer_classifier(run, network, folder):
    processor = tf.AutoProcessor.from_pretrained(folder)
    lines, expected = run(questions()), []
    for line in lines:
        logits = network(**processor(picture(line), line["inputs"]["question"], return_tensors="pt")).logits
        expected.append(network.config.id2label[logits.argmax().item()])
    assert_same_texts(lines, expected)


def objects(name):
    row = {"image": "0.png", "categories": [name], "objects": [{"category": name, "bbox": [4, 4, 30, 30]}]}
    return write_task("objects", "detection", [row])


def assert_same_boxes(ours, labels, found):
    expected = sorted(zip(found["scores"].tolist(), labels, found["boxes"].tolist(), strict=True))
    assert sorted((each["score"], each["label"], each["box"]) for each in ours) == expected
    assert expected


def detector(run, network, folder):
    processor = tf.AutoImageProcessor.from_pretrained(folder)
    [line] = run(objects("cat"))
    outputs = network(**processor(picture(line), return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, 0.0, [SIZES[0][::-1]])
    assert_same_boxes(line["output"], [network.config.id2label[n] for n in found["labels"].tolist()], found)


def owl(run, network, folder):
    processor = tf.AutoProcessor.from_pretrained(folder)
    [line] = run(objects("cat"))
    outputs = network(**processor(images=picture(line), text=[["a photo of a cat"]], return_tensors="pt"))
    [found] = processor.post_process_grounded_object_detection(outputs, 0.0, [SIZES[0][::-1]])
    best = found["scores"].argsort(descending=True, stable=True)[:300]
    assert_same_boxes(line["output"], ["cat"] * 300, {key: found[key][best] for key in ("scores", "boxes")})


def oneformer(run, network, folder):
    images = tf.OneFormerImageProcessor.from_pretrained(folder, class_info_file=None)
    processor = tf.OneFormerProcessor(images, tf.AutoTokenizer.from_pretrained(folder))
    names = network.config.id2label
    Image.new("L", SIZES[0]).save("map.png")
    row = {"image": "0.png", "label_map": "map.png"}
    [line] = run(
        write_task("classes", "semantic_segmentation", [row], first_label=0, classes=list(names.values()))
    )
    outputs = network(**processor(picture(line), ["semantic"], return_tensors="pt"))
    [indices] = processor.post_process_semantic_segmentation(outputs, target_sizes=[SIZES[0][::-1]])
    assert sorted(map(int, line["prediction"])) == indices.unique().tolist()
    for index, mask in line["prediction"].items():
        assert (masks.to_array(mask) == (indices.numpy() == int(index))).all()


CHECKS = {
    **dict.fromkeys(
        ("align", "altclip", "chinese_clip", "clip", "siglip", "siglip2", "vision-text-dual-encoder"),
        dual_encoder,
    ),
    **dict.fromkeys(("blip", "bridgetower", "vilt"), matcher),
    "florence2": florence2,
    "oneformer": oneformer,
    "owlv2": owl,
    "rt_detr_v2": detector,
    "vilt_vqa": answer_classifier,
    "xclip": xclip,
}
