"""The options of the built-in dataset formats."""

import pytest

from support.files import image_bytes, write, write_yaml, zip_bytes
from vl_harness_builtin.datasets.ratings import read_flickr8k_ratings
from vl_tasks import UsageError


@pytest.mark.parametrize("options", [{"split": 3}, {"name": ["a"]}])
def test_a_folders_option_of_the_wrong_type_is_named(cli, options):
    write("photos/cat/a.png", image_bytes())
    task = write_yaml("t", task="t", kind="classification", dataset={"path": "photos", "options": options})
    cli(f"validate {task}").failed_with("t.yaml", f"the option '{min(options)}'", "valid string")


def test_ratings_in_a_foreign_code_page_need_their_encoding():
    captions = "a.jpg#0\t{}\nb.jpg#0\t{}\n".format("кошка", "лошадь").encode("cp1251")
    files = {"text/Flickr8k.token.txt": captions, "text/ExpertAnnotations.txt": b"a.jpg\tb.jpg#0\t1\n"}
    archive = write("a.zip", zip_bytes(files))
    with pytest.raises(UsageError, match="name its encoding"):
        list(read_flickr8k_ratings(archive, "experts"))
    assert [row["caption"] for row in read_flickr8k_ratings(archive, "experts", "cp1251")] == ["лошадь"]
