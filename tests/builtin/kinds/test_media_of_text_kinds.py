"""What `vqa` and `captioning` make of rows with several images, a video, or no media."""

import pytest

from support.files import image_bytes, video_bytes, write, write_task

QUESTION = {"question": "What?", "answers": ["yes"] * 4}
CAPTION = {"references": ["a thing"]}


@pytest.fixture(autouse=True)
def _media():
    write("a.png", image_bytes())
    write("a.mp4", video_bytes([0, 80, 160, 240]))


@pytest.mark.parametrize(("kind", "row"), [("vqa", QUESTION), ("captioning", CAPTION)])
def test_a_row_with_two_of_the_mapped_media_is_named(cli, kind, row):
    rows = [row | {"photo": "a.png", "clip": None}, row | {"photo": "a.png", "clip": "a.mp4"}]
    task = write_task("t", kind, rows, columns={"image": "photo", "video": "clip"})
    cli(f"--tasks {task} --model random").failed_with("t.jsonl: row 2", "both 'image' and 'video'")


def test_rows_without_media_are_counted_where_others_have_some(cli):
    task = write_task("t", "vqa", [QUESTION | {"images": each} for each in (["a.png"], [], [None])])
    outcome = cli(f"--tasks {task} --model random")
    assert outcome.results()["counts"]["t"]["without_media"] == 2
    assert "without" in outcome.out


def test_questions_that_are_all_text_are_not_counted(cli):
    task = write_task("t", "vqa", [QUESTION])
    assert "without_media" not in cli(f"--tasks {task} --model random").results()["counts"]["t"]


@pytest.mark.parametrize(
    ("question", "warns"), [("Is <image 1> like <image 2>?", True), ("Is <image 1> red?", False)]
)
def test_a_marker_stays_text_beside_the_plain_image_and_a_second_one_is_warned_of(cli, question, warns):
    task = write_task("t", "vqa", [QUESTION | {"image": "a.png", "question": question}])
    outcome = cli(f"--tasks {task} --model random")
    assert outcome.samples("t")[0]["details"]["prompt"].startswith(question)
    assert ("names a further image" in outcome.err) == warns


def test_captioning_without_any_media_is_refused(cli):
    task = write_task("t", "captioning", [CAPTION])
    cli(f"--tasks {task} --model random").failed_with("no row has an image or a video")


@pytest.mark.parametrize("media", [{"video": "a.mp4"}, {"images": ["a.png"]}])
def test_clipscore_asks_for_the_image_column_before_inference(cli, media):
    task = write_task("t", "captioning", [CAPTION | media], judge="random", metrics=["clipscore"])
    cli(f"validate {task}").failed_with("t.jsonl", "has no 'image'", "CLIPScore")


def test_the_results_record_the_frames_of_a_video_task_alone(cli):
    clips = write_task("clips", "captioning", [CAPTION | {"video": "a.mp4"}], frames=3)
    photos = write_task("photos", "vqa", [QUESTION | {"image": "a.png"}])
    facts = cli(f"--tasks {clips},{photos} --model random").results()["facts"]
    assert facts["clips"]["frames"] == 3
    assert "frames" not in facts.get("photos", {})
