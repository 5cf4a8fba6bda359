"""What the board's statements read, as EXPLAIN tells it."""

import json

import pytest

EXPLAIN_EVERYTHING = """
load 'auto_explain';
set auto_explain.log_min_duration = 0; set auto_explain.log_nested_statements = on; set auto_explain.log_analyze = on;
set auto_explain.log_format = json; set auto_explain.log_level = notice
"""


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


def explaining(board):
    """A list that receives the plan of each statement that the board runs from now on."""
    if not board.query("select from pg_roles where rolname = current_user and rolsuper"):
        pytest.skip("loading auto_explain needs a superuser")
    board.connection.execute(EXPLAIN_EVERYTHING)
    plans = []
    board.connection.add_notice_handler(
        lambda notice: plans.append(json.loads(notice.message_primary.split("plan:", 1)[1]))
    )
    return plans


def rows_read(node):
    return (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
