"""`workboard budget`: the vendors' quotas."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from workboard.cli.frame import group, session
from workboard.cli.output import Shown, Styled, Table, reply, warn
from workboard.core.budget import Account, Budget, Budgets, BudgetState
from workboard.core.quota import DEFAULT_ACCOUNT, Outlook
from workboard.core.units import format_duration, parse_duration
from workboard.workflows.limits import budget, machines, rests

app = group()

_HEADERS = ("VENDOR", "STATE", "WINDOW", "LEFT", "RESETS IN", "BURN", "RUNS OUT IN", "DATA AGE")
_STYLES = {BudgetState.OK: "green", BudgetState.LOW: "red"}


@app.callback(invoke_without_command=True)
def show(context: typer.Context) -> None:
    """Show each vendor's quota: what is left, how fast it goes, and how old the data is."""
    if context.invoked_subcommand:
        return
    budgets, unread = machines.budgets(session())
    for host, why in unread.items():
        warn(f"the meters on {host or 'this machine'} were not read: {why}")
    reply({"vendors": budgets.vendors, "unread_hosts": list(unread)}, *_shown(budgets))


@app.command("set")
def set_by_hand(
    vendor: Annotated[str, typer.Argument(metavar="VENDOR", help="A vendor that some seat uses.")],
    percent: Annotated[float, typer.Argument(metavar="PERCENT", help="How much of its quota is left, 0 to 100.")],
    term: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long the figure counts.")] = "2h",
    account: Annotated[str, typer.Option("--account", metavar="NAME", help="The seats' account.")] = DEFAULT_ACCOUNT,
) -> None:
    """Set an account's remaining quota by hand, for a while."""
    whose = Account(vendor, account)
    result = budget.set_by_hand(session(), whose, percent, parse_duration(term))
    reply({"budget": result}, f"{whose} is {result.state} for {term}: {result.reason}")


@app.command()
def resume(
    vendor: Annotated[str, typer.Argument(metavar="VENDOR", help="A vendor that some seat uses.")],
    account: Annotated[str, typer.Option("--account", metavar="NAME", help="The seats' account.")] = DEFAULT_ACCOUNT,
) -> None:
    """End the rest that a usage limit or an API error began."""
    whose = Account(vendor, account)
    was_resting = rests.resume(session(), whose)
    reply({"was_resting": was_resting}, f"{whose} {'rests no longer' if was_resting else 'was not resting'}")


def _shown(budgets: Budgets) -> Iterator[Shown]:
    if not budgets.vendors:
        yield "The roster has no agent seats."
        return
    rows, notes = [], []
    for each in budgets.vendors:
        name = str(Account(each.vendor, each.account))
        age = each.data_at and format_duration(budgets.now - each.data_at)
        for cells in [_window(window, budgets.now) for window in each.windows] or [_no_window(each)]:
            rows.append((name, Styled(each.state, _STYLES.get(each.state, "yellow")), *cells, age))
        if each.state is not BudgetState.OK:
            notes.append(f"{name}: {each.reason}. {each.hint}")
        elif each.windows:
            notes.append(f"{name}: {each.reason}.")
        if each.pace:
            notes.append(f"{name}: {each.pace.reason}.")
    yield Table(_HEADERS, rows)
    yield from ("", *notes) if notes else ()


def _window(window: Outlook, now: datetime) -> tuple[str | None, ...]:
    if window.left_percent is None:
        return window.name, None, "has reset", None, None
    rate = window.burn_percent_per_hour
    resets, runs_out = (format_duration(at - now) if at else None for at in (window.resets_at, window.runs_out_at))
    return window.name, f"{window.left_percent:g}%", resets, None if rate is None else f"{rate:.1f}%/h", runs_out


def _no_window(each: Budget) -> tuple[str | None, ...]:
    return each.reason if each.state is BudgetState.OK else None, None, None, None, None
