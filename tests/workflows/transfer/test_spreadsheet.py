from dataclasses import replace
from datetime import UTC, datetime

import pytest

from workboard.core.backlog import Remark
from workboard.core.errors import InvalidError

CLEAN = """\
id,title,description,status,priority,labels,depends on,Owner
1,Café menu,"Two lines,
""quoted""; and more",Done,High,"ui, web",,alice
2,Second,,To Do,P3,,1,
"""
SEMICOLONS = """\
id;title;description;status;priority;labels;depends on;Owner
1;Café menu;"Two lines,
""quoted""; and more";Done;High;ui, web;;alice
2;Second;;To Do;P3;;1;
"""


def test_row_becomes_a_record(read):
    first, second = read(CLEAN).values()
    assert (first.title, first.body, first.state) == ("Café menu", 'Two lines,\n"quoted"; and more', "done")
    assert (first.priority, first.labels, first.extra["Owner"]) == (1, ("ui", "web"), "alice")
    assert (second.where, second.state, second.links[0].target) == ("backlog line 4", "ready", "1")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        SEMICOLONS,
        f"sep=;\n{SEMICOLONS}",
        SEMICOLONS.replace(";", "\t").replace('"\t and', '"; and'),
        f"Task,,,\nExported today, by hand\n\n{CLEAN},,,,\n\n",
        CLEAN.replace("id,title,description", " Issue key ,SUMMARY,Body").replace("depends on", "Blocked_By"),
        CLEAN.replace(",1,\n", ",1.0\n"),
    ],
    ids=range(13),
)
def test_ways_of_saving_change_nothing(read, saved):
    def essence(records):
        return [replace(record, where="", adjustments=()) for record in records.values()]

    assert essence(read(saved)) == essence(read(CLEAN))


@pytest.mark.parametrize(
    ("dates", "month"),
    [
        (["2025-02-01"], 2),
        (["01/02/2025", "13/02/2025"], 2),
        (["01/02/2025", "2/13/2025 3:04 PM"], 1),
        (["01.02.2025"], 2),
        (["45689"], 2),
        (["01/Feb/25 12:00 AM"], 2),
        (["Saturday, February 1, 2025"], 2),
        (["2025/02/01", "13/02/2025"], 2),
        (["2025-02-01T01:00:00.000+0100"], 2),
        (["2025-02-01 00:00:00 UTC"], 2),
        (["Sat Feb 01 2025 00:00:00 GMT+0000 (GMT)"], 2),
        (["Sat Feb 01 2025 01:00:00 GMT+0100 (Central European Standard Time)"], 2),
        (["Fri, 31 Jan 2025 19:00:00 -0500"], 2),
    ],
)
def test_order_of_day_and_month_is_proved_from_the_file(read, dates, month):
    record = read("title,created\n" + "".join(f'T{place},"{date}"\n' for place, date in enumerate(dates)))["T0"]
    assert record.created_at == datetime(2025, month, 3 - month, tzinfo=UTC)


@pytest.mark.parametrize("others", ["", "B,13/02/2025\nC,02/13/2025\n"])
def test_ambiguous_date_is_reported_and_kept_as_written(read, others):
    record = read(f"title,created\nA,01/02/2025\n{others}")["A"]
    assert (record.created_at, record.extra["created"]) == (None, "01/02/2025")
    assert "ambiguous" in record.adjustments[0]


@pytest.mark.parametrize("date", ["May", "May 2025", "3 May", "14:30", "250201", "2025-02-01 10:00 CST", "31/02/2025"])
def test_no_part_of_a_date_is_made_up(read, date):
    record = read(f"title,created\nA,{date}\n")["A"]
    assert (record.created_at, record.extra["created"]) == (None, date)


def test_without_ids_rows_go_by_their_titles(read):
    records = read("Name,After\nBuild it,\nShip it,build it\nShip it,\n,stray\n")
    assert list(records) == ["line 5", "Build it", "Ship it", "Ship it~2"]
    assert isinstance(records["line 5"], Remark)
    assert records["Ship it"].links[0].target == "Build it"


def test_repeated_and_rival_columns_lose_nothing(read):
    record = read("Summary,Issue key,Issue id,Labels,Labels,Sprint,Sprint,ID\nA,K-1,10,x,y,s1,s2,7\n")["K-1"]
    assert (record.labels, sorted(record.extra.values())) == (("x", "y"), ["10", "7", "s1", "s2"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", "line 1: .*column of titles"),
        ('title,body\nA,"never closed\nB,b\n', "line 2: .*never closed"),
        ('title,body\nA,"never closed\nB,"b"\n', "line 2: .*quote"),
        ("title,body\nA,one, two\n", "line 2: the row has 3 cells"),
        (b"title\n\xc3\xa9\ncaf\xe9\n", "line 3: .*not valid UTF-8"),
        (b"PK\x03\x04", "workbook"),
        ("title,body\nA," + "x" * 2_000_000, "line 2: .*over the limit"),
        (" \n", "empty"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_named(read, text, cause):
    with pytest.raises(InvalidError, match=cause):
        read(text)


def test_column_of_repositories_is_checked_against_the_roster(world, show, tmp_path):
    world.repo("api")
    (tmp_path / "plan.csv").write_text("Title,Repository\nOne,API\nTwo,web\n")
    report = world.workboard("import", tmp_path / "plan.csv", "--trust-briefs", "--json").json
    assert (show(1)["repo"], show(2)["repo"], show(2)["extra"]) == ("api", None, {"repo": "web"})
    assert [change["reason"] for change in report["changes"]] == [
        "repository web is not in the roster, so the row has none"
    ]


def test_words_in_full_width_letters_are_understood(read):
    record = read("title,status,priority\nA,\uff24one,\uff11\n")["A"]
    assert (record.state, record.priority) == ("done", 1)


def test_row_that_has_a_headers_words_does_not_displace_the_header(read):
    assert list(read("Title,Category,Stage\nOne,Bug,Open\nTwo,Task,Closed\nThree,,\n")) == ["One", "Two", "Three"]


@pytest.mark.parametrize("above", ["Task,,", "Task,Status", "Name,Sprint 4,Draft"])
@pytest.mark.parametrize("title", ["Title", "Task"])
def test_title_row_that_has_a_headers_words_gives_way_to_the_header(read, above, title):
    assert list(read(f"{above}\n\n{title},Status,Owner\nOne,done,ann\n")) == ["One"]


@pytest.mark.parametrize("caption", ["Name", "Title"])
@pytest.mark.parametrize("title", ["Title", "Task"])
def test_block_as_wide_as_the_header_is_listed_as_skipped(read, caption, title):
    *block, record = read(f"{caption},Sprint 4\nLead,Ann\n\n{title},Owner\nOne,bo\n").values()
    assert [remark.reason for remark in block] == ["the row is above line 4, which was taken for the header"] * 2
    assert (record.title, record.extra) == ("One", {"Owner": "bo"})


def test_header_that_cannot_be_told_from_a_block_above_it_is_not_guessed(read):
    with pytest.raises(InvalidError, match="line 3: this row or line 1 could be the header"):
        read("Name,Sprint 4\nLead,Ann\nTitle,Owner\nOne,bo\n")


@pytest.mark.parametrize(
    "text", ["Title,Area\nA,x\nSummary,y\nC,z", "Name,Area\nA,x\n\nB,Task\nC,z", "Name,Area\nA,x\nB,y\n\nSummary,z"]
)
def test_task_with_a_headers_word_is_still_a_task(read, text):
    assert [record.extra.keys() for record in read(text).values()] == [{"Area"}] * 3


def test_markdown_fence_is_no_task(read):
    assert read("```csv\nTitle\nOne\n```\n")["line 4"].reason == "the row has no title"


@pytest.mark.parametrize(
    ("header", "done", "open"),
    [("Done", "TRUE", "FALSE"), ("Completed", "Yes", "50%"), ("Completed At", "2025-01-02", ""), ("Done", "1", "0")],
)
def test_without_statuses_a_tick_or_a_date_finishes_a_row(read, header, done, open):
    first, second = read(f"Task,{header}\nOne,{done}\nTwo,{open}\n").values()
    assert (first.state, first.adjustments, second.state) == ("done", (), "ready")


def test_status_outranks_a_date_of_closing(read):
    assert read("Title,Status,Closed At (UTC)\nOne,Reopened,2025-01-02\n")["One"].state == "ready"


def test_jira_parents_blockers_and_resolutions_carry_over(read):
    header = "Summary,Issue key,Issue id,Status,Resolution,Parent,Inward issue link (Blocks)"
    records = read(f"{header}\nA,K-1,101,Closed,Fixed,,\nB,K-2,102,Closed,Won't Do,,\nC,K-3,103,Open,,101,K-2\n")
    assert [record.state for record in records.values()] == ["done", "cancelled", "ready"]
    assert [(link.kind, link.target) for link in records["K-3"].links] == [("parent", "K-1"), ("dependency", "K-2")]


@pytest.mark.parametrize(("cell", "targets"), [("Cut, then sew", ["1"]), ("1, 9", ["1", "9"]), ("-", []), ("None", [])])
def test_cell_of_dependencies_is_a_title_a_list_or_a_placeholder(read, cell, targets):
    record = read(f'id,title,after\n1,"Cut, then sew",\n2,Wear,"{cell}"\n')["2"]
    assert [link.target for link in record.links] == targets


def test_sheets_total_is_no_task(read):
    assert read("Title,Points\nOne,3\nTotal:,3\n")["line 3"].reason == "the row is the sheet's total"
