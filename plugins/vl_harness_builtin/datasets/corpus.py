"""Retrieval in BEIR's layout: queries, a corpus and relevance judgements."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import read_rows
from vl_tasks.errors import UsageError


def read_corpus(path: Path, corpus: Path, qrels: Path) -> Iterator[Row]:
    """One row for each query. As in BEIR, a query without a relevant document is left out."""
    queries, documents = _with_ids(path), _with_ids(corpus)
    grades: dict[str, dict[str, float]] = defaultdict(dict)
    with expecting(qrels, "a table of query-id, corpus-id and score"):
        for number, row in enumerate(read_rows(qrels), 1):
            query, document = str(row["query-id"]), str(row["corpus-id"])
            if query not in queries or document not in documents:
                what, name = ("query", query) if query not in queries else ("document", document)
                raise UsageError(f"{qrels}: row {number}: there is no {what} with the id '{name}'.")
            grades[query][document] = float(row.get("score", 1))
    shared: Row = {"candidate_ids": list(documents)}
    shared["candidate_texts"] = [
        " ".join(str(each[key]) for key in ("title", "text") if each.get(key) not in (None, ""))
        for each in documents.values()
    ]
    for medium in ("image", "video"):
        if any(each.get(medium) for each in documents.values()):
            shared[f"candidate_{medium}s"] = [each.get(medium) for each in documents.values()]
    for identifier, query_row in queries.items():
        if any(grade > 0 for grade in grades[identifier].values()):
            own = {f"query_{key}": query_row.get(key) for key in ("text", "image", "video")}
            yield {**query_row, **own, **shared, "id": identifier, "relevant": grades[identifier]}


def _with_ids(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    with expecting(path, "a table with an id for each row"):
        for row in read_rows(path):
            identifier = str(row["_id"] if "_id" in row else row["id"])
            if identifier in rows:
                raise ValueError(f"the id '{identifier}' is repeated")
            rows[identifier] = row
    return rows
