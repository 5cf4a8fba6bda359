from workboard.board.rosters import differences
from workboard.core.roster.load import parse_roster
from workboard.workflows.setup.roster_sync import sync

KEYS = """
[autopilot]
nudge_after = "1500ms"
[repos.api]
path = "api"
auto_merge = true
[seats]
boss = { vendor = "claude", dispatch = false }
night = { vendor = "claude", run = "claude -p" }
"""


def test_the_autopilots_keys_reach_the_board_and_stay_out_of_the_digest(world):
    path = world.home / "roster.toml"
    roster = parse_roster(KEYS, path)
    plain = KEYS.replace("auto_merge = true", "").replace(", dispatch = false", "").replace(', run = "claude -p"', "")
    assert parse_roster(plain, path).digest == roster.digest
    path.write_text(plain)
    sync(world.session(None))
    assert differences(world.session(None).board, roster) == [
        "repos.api.auto_merge",
        "seats.boss.dispatch",
        "seats.night.run",
    ]

    path.write_text(KEYS)
    assert sync(world.session(None)).changed
    assert not sync(world.session(None)).changed
    assert world.sql("select name, dispatch, headless from workboard_private.seats where active order by 1") == [
        {"name": "boss", "dispatch": False, "headless": False},
        {"name": "night", "dispatch": True, "headless": True},
    ]
    (found,) = world.sql(
        "select extract(epoch from workboard_private.autopilot_setting('nudge_after')) as seconds,"
        " workboard_private.autopilot_alive() as alive, workboard_private.is_paused(null) as paused"
    )
    assert found == {"seconds": 1.5, "alive": False, "paused": False}
