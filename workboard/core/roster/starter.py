"""The roster that `workboard init` writes when there is none."""

# [seats] comes last, so that a line appended to the file is a seat, and an appended table is still a table.
STARTER_ROSTER = """\
# The one place where seats, hosts and repositories are defined.
# After a change, run `workboard roster sync`. It checks the file first.

# [repos.api]
# path = "~/src/api"       # the shared clone; its remote is "origin"
# base = "main"
# forge = "none"           # github, gitea, or none: a pushed branch stands for the pull request
# max_units = 4            # rows held at once; leave it out for no cap
# max_reviews = 3          # rows in review at once; leave it out for no cap

# [hosts.second]           # another machine with seats on this board
# ssh = "me@second"

# One line a seat. Shipped vendors: claude, codex, gemini, opencode, grok, and scripted, the demo's stand-in.
[seats]
operator = { vendor = "human" }
# claude-1 = { vendor = "claude", model = "opus", effort = "high" }
# codex-1 = { vendor = "codex", host = "second", can = ["gpu"] }
"""
