import json

import pytest

from workboard.core.errors import InvalidError


def task(id, *after, **fields):
    return {"id": id, "title": f"Task {id}", "status": "pending", "dependencies": list(after), **fields}


def targets(record):
    return [link.target for link in record.links]


TASKS = [
    task(1, status="done", description="What", details="How", testStrategy="Proof"),
    task("2", 1, priority="high", subtasks=[task(3), task(4, 3, 1, "2.3"), task(4, title="Twin")]),
]


def test_tasks_and_subtasks_each_become_a_record(read):
    records = read({"master": {"tasks": TASKS, "metadata": {}}, "next": {"tasks": [task(1), task(2, "1")]}})
    assert list(records) == ["1", "2", "2.3", "2.4", "2.4~2", "next/1", "next/2"]
    assert (records["1"].state, records["1"].where) == ("done", "backlog line 4")
    assert records["1"].body == "What\n\n## Details\n\nHow\n\n## Test strategy\n\nProof"
    assert (targets(records["2.4"]), records["2.4"].priority) == (["2", "2.3", "1"], 1)
    assert (targets(records["next/2"]), records["next/2"].labels) == (["next/1"], ("tag:next",))


@pytest.mark.parametrize("indent", [None, 2])
def test_older_shape_has_the_ids_of_the_default_tag(read, indent):
    assert list(read(json.dumps({"meta": {}, "tasks": TASKS}, indent=indent))) == ["1", "2", "2.3", "2.4", "2.4~2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tasks": [\n{"id": 1},\n{"title": "{"}]}', 'line 3: the task has no "id"'),
        ('{"tasks": [\n{"id": 1},\n]}', "line [23]: not valid JSON"),
        ('{"tasks": [7]}', "7 stands where"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, cause):
    with pytest.raises(InvalidError, match=cause):
        read(text)


def test_two_projects_that_count_from_one_keep_their_own_rows(world, tmp_path):
    def load(*titles):
        tasks = [task(id, title=title) for id, title in enumerate(titles, start=1)]
        (tmp_path / "tasks.json").write_text(json.dumps({"tasks": tasks}))
        report = world.workboard("import", tmp_path, "--json").json
        return report["created"], report["updated"]

    assert load("Set up", "Parse", "Print", "Pack") == (4, 0)
    assert load("Set up", "Draw", "Move") == (3, 0)
    assert load("Set up", "Draw", "Move faster", "Score") == (1, 1)
    assert load("Set up", "Parse", "Print", "Pack") == (0, 0)


def test_subtasks_as_models_write_them_are_read(read):
    subtasks = ["Only a title", {"title": "No id", "details": {"steps": [1]}}, task("1.3", 2.0)]
    records = read({"tasks": [task(1, subtasks=subtasks)]})
    assert [records[id].title for id in ("1.1", "1.2")] == ["Only a title", "No id"]
    assert (records["1.2"].extra, targets(records["1.3"])) == ({"details": {"steps": [1]}}, ["1", "1.2"])


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", [TASKS, {"title": "Plan", "tasks": TASKS}, {"tags": {"master": {"tasks": TASKS}}}])
def test_tasks_are_found_however_a_model_wrapped_them(read, shape, indent):
    assert list(read(json.dumps(shape, indent=indent))) == ["1", "2", "2.3", "2.4", "2.4~2"]


def test_tags_one_level_down_are_not_dropped_beside_others(read):
    records = read({"master": {"tasks": [task(1)]}, "tags": {"next": {"tasks": [{"id": 1, "name": "Named"}]}}})
    assert {id: record.title for id, record in records.items()} == {"1": "Task 1", "next/1": "Named"}
