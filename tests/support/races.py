"""Races that are forced rather than hoped for."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.support.world import wait_for
from workboard.core.errors import WorkboardError

BLOCKED = (
    "select count(*) as waiting from pg_stat_activity"
    " where datname = current_database() and cardinality(pg_blocking_pids(pid)) > 0"
)


def outcome(action):
    try:
        return action()
    except WorkboardError as error:
        return error


def race(world, actions, *, at="workboard_private.events", meanwhile=lambda: None):
    """Run the actions at once, and let none finish until every one is waiting inside the board.

    They are stopped at the event log, which a verb writes after its checks. Were the head lock missing, each would
    have made its checks before any other had committed. Gives each action's result or error.
    """
    with psycopg.connect(world.url) as gate, ThreadPoolExecutor(len(actions)) as pool:
        gate.execute(f"lock table {at} in access exclusive mode")
        running = [pool.submit(outcome, action) for action in actions]
        try:
            wait_for(lambda: world.sql(BLOCKED)[0]["waiting"] >= sum(not each.done() for each in running))
            meanwhile()
        finally:
            gate.rollback()
        return [each.result() for each in running]


def winners(results):
    return [result for result in results if not isinstance(result, WorkboardError)]


def refusals(results):
    return [result.code for result in results if isinstance(result, WorkboardError)]
