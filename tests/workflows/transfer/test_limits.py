"""Past a limit, import names it before it has built any record."""

import json

import pytest

from workboard.core.errors import InvalidError
from workboard.workflows.transfer.formats import detect

TASKS = [{"id": number, "title": "A"} for number in range(1, 5)]
FOUR_RECORDS = {
    "lines": "\n\n".join(map(json.dumps, TASKS)),
    "list": json.dumps(TASKS),
    "tags": json.dumps({"master": {"tasks": TASKS}}),
    "sheet": 'Plan\n\ntitle,body\nA,"two\nlines"\nB\n\nC\nD\n',
}


@pytest.fixture
def first_record(tmp_path):
    def run(text):
        (tmp_path / "backlog").write_text(text)
        return next(iter(detect(tmp_path / "backlog").records))

    return run


@pytest.mark.parametrize("shape", FOUR_RECORDS)
def test_records_are_counted_before_any_is_read(first_record, monkeypatch, shape):
    monkeypatch.setattr("workboard.workflows.transfer.readers.fields.MAX_RECORDS", 4)
    assert first_record(FOUR_RECORDS[shape]).title == "A"
    monkeypatch.setattr("workboard.workflows.transfer.readers.fields.MAX_RECORDS", 3)
    with pytest.raises(InvalidError, match="more records than the limit of 3"):
        first_record(FOUR_RECORDS[shape])


def test_objects_are_counted_while_the_json_is_decoded(first_record, monkeypatch):
    monkeypatch.setattr("workboard.workflows.transfer.readers.files.MAX_OBJECTS", 3)
    with pytest.raises(InvalidError, match="objects than the limit of 3"):
        first_record("[{}, {}, {}, {}, and the rest is never reached")


@pytest.mark.parametrize("cells", [20_001, 1_100_000])
def test_row_with_too_many_cells_is_named(first_record, cells):
    with pytest.raises(InvalidError, match="line 2: the row has more cells than the limit of 20,000"):
        first_record("title,body\nA" + "," * (cells - 1))


def test_binary_file_is_known_by_its_start(tmp_path):
    with (tmp_path / "backlog").open("wb") as sparse:
        sparse.truncate(900_000_000)
    with pytest.raises(InvalidError, match="it is not text"):
        detect(tmp_path / "backlog")
