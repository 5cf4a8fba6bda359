import csv
import io

import pytest

from tests.support.hostile import ESCAPES, FORMULAS
from tests.support.screens import finish_row, log_refusal
from workboard.board.report import ReportSection


def report(world, *argv):
    result = world.workboard("report", *argv)
    assert result.code == 0, result
    return result


def test_an_empty_board_has_every_section(world):
    answer = report(world, "--json").json
    assert [answer[section] for section in ReportSection] == [[]] * len(ReportSection)
    assert report(world).out.count("none") == len(ReportSection)


def test_the_period_bounds_what_happened_and_not_what_stands(world):
    finish_row(world), log_refusal(world, "host")
    world.pass_time(20 * 86400)
    finish_row(world, seconds=1800), log_refusal(world, "budget")
    answer = report(world, "--json").json
    assert [line["gate"] for line in answer["gates"]] == ["budget"]
    assert [(line["done"], line["median_cycle_time"] // 300) for line in answer["cycle_time"]] == [(1, 6)]
    assert answer["rows"][0]["done"] == 2
    assert len(report(world, "gates", "--days", 30, "--json").json["gates"]) == 2


def test_a_forced_release_is_reported_with_who_whose_and_why(world):
    row = world.add()
    world.ok("take", row, seat="a")
    world.ok("release", row, "--to", "ready", "--force", "--reason", ESCAPES)
    [line] = report(world, "--json").json["forced_releases"]
    assert (line["holder"], line["forced_by"], line["row_id"]) == ("a", "operator", row)
    assert "Loud" in report(world).out
    assert "\x1b" not in report(world).out


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_cell_of_the_csv_is_a_formula_whichever_separator_reads_it(world, separator):
    for title in FORMULAS:
        world.add(title, kind="question")
    lines = list(csv.reader(io.StringIO(report(world, "operator", "--csv", "-").out), delimiter=separator))
    assert len(lines) == 1 + len(FORMULAS)
    assert [cell for line in lines for cell in line if cell.lstrip('" \t').startswith(tuple("=+-@＝"))] == []


def test_the_csv_file_keeps_ordinary_text_and_gives_durations_in_seconds(world, tmp_path):
    title = 'Is "naïve", or a-b; right?'
    world.add(title, kind="question"), finish_row(world, seconds=600)
    report(world, "--csv", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = {line["section"]: line for line in csv.DictReader(file)}
    assert lines["operator"]["title"] == title
    assert 600 <= int(lines["cycle_time"]["median_cycle_time"]) < 900


@pytest.mark.parametrize("argv", [["nothing"], ["--days", "0"], ["--csv", "-"], ["--csv", "no/such/folder.csv"]])
def test_bad_usage_is_one_json_error(world, argv):
    result = world.workboard("report", *argv, "--json")
    assert (result.code, result.json["ok"]) == (2, False)
