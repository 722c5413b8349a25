"""Hosts that are dead, refuse some files, or answer with status 200 and something else than the file."""

import json
import socket
import time
from pathlib import Path

import pytest

from support.files import foil_rows, foil_task, image_bytes, jsonl, tar_bytes, write, write_yaml, zip_bytes
from vl_tasks import HarnessError, evaluate

ROWS = foil_rows(6)
IMAGES = {row["image"]: image_bytes(row["image"], (16, 16), "JPEG") for row in ROWS}


def remote_task(name="t", **dataset):
    return write_yaml(name, task=name, kind="foil", dataset=dataset)


def task_of_urls(urls):
    write("r.jsonl", jsonl(row | {"image": url} for row, url in zip(foil_rows(len(urls)), urls, strict=True)))
    return remote_task(path="r.jsonl")


def served(server, count):
    return [server.put(f"/p/{n}.png", image_bytes(n, (8, 8))) for n in range(count)]


def asked(server, ending=""):
    return [path for _, path, _ in server.requests if path.endswith(ending)]


def holds(cache_dir, content):
    return any(path.read_bytes() == content for path in cache_dir.rglob("*") if path.is_file())


@pytest.fixture
def site(server):
    for name, content in (IMAGES | {"rows.jsonl": jsonl(ROWS)}).items():
        server.put(f"/set/{name}", content)
    return f"{server.url}/set"


@pytest.fixture
def dead_host(monkeypatch, server):
    """A port of our own on which nothing listens."""
    monkeypatch.delenv("VL_HARNESS_MIRROR")
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{port.getsockname()[1]}"


@pytest.mark.parametrize(("second_fault", "status"), [(403, 1), (404, 2)])
def test_of_200_urls_with_two_dead_one_run_fetches_the_rest_and_a_second_scores_them(
    cli, server, second_fault, status
):
    command = f"--tasks {task_of_urls(served(server, 200))} --model random"
    server.faults["/p/0.png"], server.faults["/p/120.png"] = [404], [second_fault]
    host = server.url.removeprefix("http://")
    cli(command).failed_with(
        f"t: {host} did not give 2 of 200", f"DIR/{host}/p/0.png", "--skip_missing", status=status
    )
    assert len(server.requests) == 200
    results = cli(f"{command} --skip_missing").results()
    assert (results["n-samples"]["t"], results["partial"]["t"]) == ({"original": 200, "effective": 198}, True)
    assert len(server.requests) == 200


def test_a_local_copy_goes_where_the_message_says_and_urls_that_differ_in_their_query_differ(cli, server):
    urls = [f"https://shop.invalid/photo?id={n}" for n in range(2)]
    command = f"--tasks {task_of_urls(urls)} --model random --data_dir mine"
    write("mine/shop.invalid/photo", image_bytes(9))
    write("mine/shop.invalid/photo?id=0", image_bytes(0))
    cli(command).failed_with("1 of 2", str(Path("mine/shop.invalid/photo?id=1").absolute()))
    write("mine/shop.invalid/photo?id=1", image_bytes(1))
    assert len(cli(command).samples("t")) == 2


def test_whole_tasks_are_saved_before_the_run_fails_for_a_dead_host(cli, dead_host):
    write("r.jsonl", jsonl(ROWS))
    images = {"path": f"http://{dead_host}/all.zip", "local": "shop/photos"}
    tasks = [
        remote_task("no_images", path="r.jsonl", media_root=images),
        remote_task("no_rows", path=f"http://{dead_host}/rows.jsonl"),
        foil_task("whole"),
    ]
    command = f"--tasks {write_yaml('all', group='all', tasks=tasks, aggregate='mean')} --model random"
    cli(command).failed_with(
        f"no_images: {dead_host} did not give 6 of 6",
        "DIR/shop/photos",
        f"no_rows: Cannot download http://{dead_host}/rows.jsonl",
        "--skip_missing",
        status=1,
    )
    saved = json.loads(Path("out/results.json").read_text())
    assert (list(saved["results"]), saved["complete"]) == (["whole"], False)
    assert sorted(saved["left_out"]) == ["no_images", "no_rows"]
    results = cli(f"{command} --skip_missing").results()
    assert (results["requests"]["whole"]["computed"], results["partial"]["all"]) == (0, True)


def test_data_fetches_the_other_tasks_too(cli, site, dead_host):
    outcome = cli(
        "data",
        remote_task("dead", path=f"http://{dead_host}/r.jsonl"),
        remote_task(path=f"{site}/rows.jsonl"),
    )
    outcome.failed_with("dead:", dead_host, status=1)
    assert "t: 6 rows and 6 media files" in outcome.out


def test_a_host_that_takes_no_connection_is_not_tried_for_each_image(dead_host, monkeypatch):
    import urllib3.util.connection

    tries, connect = [], urllib3.util.connection.create_connection
    monkeypatch.setattr(
        urllib3.util.connection, "create_connection", lambda *a, **k: tries.append(a) or connect(*a, **k)
    )
    with pytest.raises(HarnessError, match=r"300 of 300 files.*no connection"):
        evaluate("random", task_of_urls([f"http://{dead_host}/{n}.png" for n in range(300)]))
    assert 8 <= len(tries) <= 60


def test_a_stretch_of_errors_costs_one_request_each_and_hides_no_later_image(server):
    path = task_of_urls(served(server, 130))
    for n in range(100):
        server.faults[f"/p/{n}.png"] = [503] * 9
    with pytest.raises(HarnessError, match="100 of 130"):
        evaluate("random", path)
    assert len(server.requests) < 200
    assert len(evaluate("random", path, skip_missing=True)["samples"]["t"]) == 30


def test_a_wait_beyond_the_limit_is_refused_at_once(server, site):
    server.faults["/set/rows.jsonl"] = [(429, {"Retry-After": 7200})]
    start = time.monotonic()
    with pytest.raises(HarnessError, match="asks for a wait of 7,200 seconds"):
        evaluate("random", remote_task(path=f"{site}/rows.jsonl"))
    assert time.monotonic() - start < 30


ERROR_TEXTS = [b"Quota exceeded. Try again later.", b'{"error": "quota exceeded"}', b""]


@pytest.mark.parametrize("name", ["rows.jsonl", "3.png"])
@pytest.mark.parametrize("fault", [*ERROR_TEXTS, "page", "cut silently"])
def test_a_reply_that_is_not_the_file_is_fetched_again(server, site, name, fault):
    server.faults[f"/set/{name}"] = [fault]
    assert len(evaluate("random", remote_task(path=f"{site}/rows.jsonl"))["samples"]["t"]) == 6
    assert (len(asked(server, name)), len(server.requests)) == (2, 8)


@pytest.mark.parametrize("name", ["rows.jsonl", "3.png"])
@pytest.mark.parametrize("text", ERROR_TEXTS[:2])
def test_a_second_such_reply_fails_the_run_and_is_not_kept(server, site, cache_dir, name, text):
    server.faults[f"/set/{name}"] = [text] * 2
    with pytest.raises(HarnessError, match=f"/set/{name}"):
        evaluate("random", remote_task(path=f"{site}/rows.jsonl"))
    assert len(asked(server, name)) == 2
    assert not holds(cache_dir, text)
    assert len(evaluate("random", "t.yaml")["samples"]["t"]) == 6


def test_a_table_that_is_cut_at_the_end_of_a_line_is_not_taken_for_the_whole(server, site):
    content = jsonl(ROWS)
    assert content[: len(content) // 2].endswith(b"\n")
    server.faults["/set/rows.jsonl"] = ["cut silently"]
    assert evaluate("random", remote_task(path=f"{site}/rows.jsonl"))["n-samples"]["t"]["effective"] == 6


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
@pytest.mark.parametrize("serves_ranges", [False, True])
def test_an_archive_is_fetched_again_too(server, cache_dir, name, serves_ranges):
    server.serves_ranges = serves_ranges
    write("r.jsonl", jsonl(ROWS))
    url = server.put(f"/{name}", (zip_bytes if name == "a.zip" else tar_bytes)(IMAGES))
    server.faults[f"/{name}"] = [ERROR_TEXTS[0]] * 9
    with pytest.raises(HarnessError, match="not a readable archive"):
        evaluate("random", remote_task(path="r.jsonl", media_root=url))
    assert not holds(cache_dir, ERROR_TEXTS[0])
    server.faults[f"/{name}"] = [ERROR_TEXTS[0]]
    assert len(evaluate("random", "t.yaml")["samples"]["t"]) == 6


def test_bad_files_that_an_earlier_release_cached_are_replaced(server, site, cache_dir):
    path = remote_task(path=f"{site}/rows.jsonl")
    expected = evaluate("random", path)["results"]
    for mark in cache_dir.rglob(".checked"):
        mark.unlink()
    for name in ("rows.jsonl", "2.png"):
        next(cache_dir.rglob(name)).write_bytes(ERROR_TEXTS[0])
    server.requests.clear()
    assert evaluate("random", path)["results"] == expected
    assert asked(server) == ["/set/rows.jsonl", "/set/2.png"]


def test_a_mistake_in_the_task_file_does_not_cost_a_file_that_was_read_before(cli, server, site):
    evaluate("random", remote_task(path=f"{site}/rows.jsonl"))
    server.requests.clear()
    typo = write_yaml("u", task="u", kind="foil", dataset=f"{site}/rows.jsonl", columns={"foil": "fiol"})
    cli(f"--tasks {typo} --model random").failed_with("Did you mean 'foil'")
    evaluate("random", "t.yaml")
    assert server.requests == []


def test_an_image_that_is_damaged_at_its_source_can_be_skipped_as_unreadable(cli, server, site):
    server.put("/set/1.png", IMAGES["1.png"][:-40])
    command = f"--tasks {remote_task(path=f'{site}/rows.jsonl')} --model random"
    cli(command).failed_with("row 2", "--skip_unreadable")
    results = cli(f"{command} --skip_unreadable").results()
    assert (results["counts"]["t"]["unreadable"], results["n-samples"]["t"]["effective"]) == (1, 5)
