"""A rule lets a verb through with any of its options, so each has to be looked at before it is listed here."""

from workboard.cli.frame import root
from workboard.mcp.tools import TOOLS
from workboard.vendors.permissions import SEAT_VERBS

# None of these names a program to run or a file to write. --body-file reads one.
HARMLESS_OPTIONS = {
    "add": "body body-file kind repo priority label after parent path shared ready waive-brief allow-duplicate "
    "not-before",
    "ask": "row unit",
    "campaign": "check limit",
    "edit": "title body body-file kind repo priority label remove-label after remove-after parent path remove-path "
    "shared revision waive-brief not-before",
    "extend": "for fence unit",
    "inbox": "all send to",
    "log": "limit",
    "ls": "state repo kind label free mine all limit parent",
    "move": "pr reason evidence commit waive-brief",
    "note": "",
    "phase": "fence",
    "plan": "repo set dry-run",
    "prime": "",
    "release": "to pr open-pr evidence reason commit fence unit force",
    "remember": "everyone forget",
    "resume": "",
    "review": "verdict commit comment",
    "show": "history",
    "take": "next repo for no-worktree offline unit print-worktree refused-exit",
    "why": "",
}
ASKED_ABOUT = {
    "answer": "a person's",
    "waive": "a person's",
    "takeover": "ends another seat's work",
    "watch": "--notify-cmd runs any command",
}


def test_every_verb_and_option_is_known_to_be_harmless_or_else_is_not_allowed():
    program = root("work-task")
    verbs = set(program.list_commands(None))
    assert set(SEAT_VERBS) == HARMLESS_OPTIONS.keys()
    assert verbs - set(SEAT_VERBS) == ASKED_ABOUT.keys()
    for verb in verbs.intersection(SEAT_VERBS):
        command = program.get_command(None, verb)
        options = {param.opts[0][2:] for param in command.params if param.opts[0].startswith("--")}
        assert options <= {"as", "json", *HARMLESS_OPTIONS[verb].split()}, verb
        assert not hasattr(command, "commands"), f"{verb} has subcommands, which the rule would let through"


def test_the_mcp_server_offers_only_allowed_verbs():
    assert set(TOOLS) <= set(SEAT_VERBS)
