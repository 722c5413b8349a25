"""A file of translations makes a task for each language."""

import pytest

from support.files import foil_task, jsonl, write
from vl_tasks import UsageError, evaluate


def translated(language, *ids):
    return [
        {"id": n, "language": language, "caption": f"{language} {n}", "foil": f"{language} 0"} for n in ids
    ]


def test_a_file_of_translations_makes_a_group_by_language(cli):
    write("tr.jsonl", jsonl(translated("de", 0, 1, 2) + translated("ta", 1, 2)))
    outcome = cli(f"--tasks {foil_task(translations='tr.jsonl')} --model random")
    results = outcome.results()
    assert results["group_subtasks"] == {"pairs": ["pairs_de", "pairs_ta"]}
    assert results["machine_translated"]["pairs"] == ["de", "ta"]
    assert [results["partial"][name] for name in ("pairs_de", "pairs_ta")] == [False, True]
    assert results["counts"]["pairs_de"]["equal_to_foil"] == 1
    assert [line["inputs"]["caption"] for line in outcome.samples("pairs_ta")] == ["ta 1", "ta 2"]
    assert outcome.out.count("machine-translated") == 3


@pytest.mark.parametrize(
    ("records", "phrase"),
    [
        (translated("de", 0, 77), "no rows with the ids 77"),
        (translated("de", 0, 0), "row 2: the id '0' is repeated"),
        (translated("../x", 0), "row 1 needs"),
        ([{"id": 0, "language": "de", "caption": "x"}], "id 0 in de: it has no 'foil'"),
        ([translated("de", 0)[0] | {"original": "another"}], "it translates 'another'"),
    ],
)
def test_translations_that_do_not_fit_are_refused(records, phrase):
    with pytest.raises(UsageError, match=phrase):
        evaluate("random", foil_task(), task_args={"translations": str(write("tr.jsonl", jsonl(records)))})
