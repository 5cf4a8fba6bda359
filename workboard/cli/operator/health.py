from workboard.cli.frame import commands, session
from workboard.cli.output import reply
from workboard.core.units import to_second
from workboard.workflows.runner.health import Count, RunnerHealth, counts_line, runners

app = commands()


@app.command()
def health() -> None:
    """Show the counters of this machine's runners, and of the last few that have stopped."""
    found = runners(session().settings.home)
    totals = {count: sum(runner.counters.get(count, 0) for runner in found) for count in Count}
    reply({"runners": found, "counters": totals}, *(map(_lines, found) if found else ["no runner has run here"]))


def _lines(runner: RunnerHealth) -> str:
    state = f"running as pid {runner.pid}" if runner.running else "stopped"
    lines = [
        f"{runner.seat} ({runner.provider}), started {to_second(runner.started_at)}, {state}",
        counts_line(runner.counters) or "nothing counted",
        runner.working_on and f"working on {', '.join(runner.working_on)}",
        runner.waiting and f"waiting: {runner.waiting}",
    ]
    return "\n  ".join(line for line in lines if line)
