"""What each attempt used, and what was said in it, read from the vendors' transcripts on the seat's own machine.

Hooks and runners leave `marks`; `collect` folds them into each `conversation`, whose `timeline` says which lease a
request belongs to, and sends the totals to the board. `log` reads the same files for what was said.
"""
