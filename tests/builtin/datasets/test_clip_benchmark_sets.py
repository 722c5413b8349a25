"""CLIP_benchmark's sets, from a copy of their layout on the Hub."""

from support import sources
from support.files import write


def test_a_clip_benchmark_set_takes_three_lines_and_only_the_shards_needed(child, server):
    server.put_dataset("clip-benchmark/wds_vtab-eurosat", "e" * 40, sources.clip_benchmark_files())
    write("t.yaml", "include: _clip_benchmark\ntask: t\ndataset: {path: clip-benchmark/wds_vtab-eurosat}\n")
    outcome = child("--tasks t.yaml --model random --limit 4", **server.environment)
    assert [line["target"] for line in outcome.samples("t")] == [0, 1, 2, 0]
    assert len(outcome.results()["facts"]["t"]["templates"]) == 3
    assert [name for name in server.bytes_sent if name.endswith(".tar")] == ["test/0.tar"]
