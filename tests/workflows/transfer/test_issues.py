import json

import pytest

from tests.support.beads import BRIEF
from tests.support.forges.project import Project
from workboard.core.backlog import Remark, Role
from workboard.core.errors import InvalidError


def issue(number, repo="acme/api", **fields):
    url = f"https://forge.invalid/{repo}/issues/{number}"
    return {"number": number, "title": f"Issue {number}", "body": BRIEF, "state": "OPEN", "url": url, **fields}


ISSUES = [
    issue(
        3,
        labels=[{"name": "bug"}, {"name": "priority: high"}],
        author={"login": "ann"},
        comments=[{"author": None, "body": "Seen", "createdAt": "2025-01-02T03:04:05Z"}],
        blockedBy={"nodes": [issue(2), issue(2, "acme/web")], "totalCount": 2},
        parent=None,
    ),
    issue(2, state="CLOSED", stateReason="COMPLETED", subIssues=[{"number": 3}]),
    issue(1, state="CLOSED", stateReason="NOT_PLANNED"),
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ISSUES),
        "\n".join(map(json.dumps, ISSUES)),
        "\n".join(json.dumps(each, indent=2) for each in ISSUES),
        json.dumps(ISSUES[:1]) + json.dumps(ISSUES[1:]),
        json.dumps([ISSUES[:1], ISSUES[1:]]),
        json.dumps({"total_count": 3, "items": ISSUES}),
        json.dumps([{key: each[key] for key in each.keys() - {"number", "body"}} for each in ISSUES]),
    ],
    ids=["list", "lines", "jq", "pages", "slurped", "search", "urls alone"],
)
def test_issues_become_records(read, text):
    records = read(text)
    assert {id: record.state for id, record in records.items()} == {"#3": "ready", "#2": "done", "#1": "cancelled"}
    record = records["#3"]
    assert (record.kind, record.priority, record.created_by, record.comments[0].text) == ("fix", 1, "ann", "Seen")
    links = [(link.role, link.target) for link in record.links]
    assert links == [(Role.AFTER, "#2"), (Role.AFTER, "acme/web#2"), (Role.PARENT, "#2")]


def test_issues_of_several_repositories_stay_apart_and_pull_requests_are_skipped(read):
    records = read([issue(1), issue(1, "acme/web"), issue(2, pull_request={"url": "x"})])
    assert list(records) == ["acme/api#1", "acme/web#1", "acme/api#2"]
    assert isinstance(records["acme/api#2"], Remark)


def test_list_without_numbers_says_how_to_export(read):
    with pytest.raises(InvalidError, match='no "number"') as error:
        read([{"title": "A", "body": "B"}])
    assert "gh issue list" in error.value.hint


def test_forge_is_imported_repeatably(world, hosted_site, monkeypatch, show):
    def load():
        report = world.workboard("import", "forge:api", "--json").json
        return report["created"], report["updated"]

    Project(world, hosted_site, monkeypatch)
    first, second = hosted_site.add_issue("Retry uploads", ["bug"], BRIEF), hosted_site.add_issue("Old")
    hosted_site.close(second)
    assert [load(), load()] == [(2, 0), (0, 0)]
    hosted_site.add_comment(first, "Seen again")
    assert load() == (0, 1)
    row = show(1)
    assert (row["repo"], row["kind"], row["state"], row["notes"][0]["text"]) == ("api", "fix", "ready", "Seen again")
    assert show(2)["state"] == "done"


def test_repository_without_a_forge_is_bad_usage(world):
    world.repo("api")
    assert world.workboard("import", "forge:api", "--json").json["code"] == "no_forge"


def test_number_in_an_issue_is_not_taken_for_a_row(world, show, tmp_path):
    (tmp_path / "issues.json").write_text(json.dumps([issue(901, body=f"{BRIEF} It began with #900.")]))
    assert world.workboard("import", tmp_path / "issues.json", "--json").json["changes"] == []
    assert show(1)["state"] == "ready"
