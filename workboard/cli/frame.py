"""The table of commands, and what each gets: lazy loading, --json and --as, and errors as messages and exit codes."""

import gc
import importlib
import os
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from workboard.cli import output
from workboard.core import answers
from workboard.core.errors import InvalidError
from workboard.core.settings import Settings
from workboard.core.text import one_line, suggestion
from workboard.workflows.work.session import Session

if TYPE_CHECKING:
    from typer._click import Command, Context

# Where each command is, in this package: a function, or a `group` of them. Only the module that runs is imported.
_COMMANDS = {
    "work-task": {
        "add": "rows.add",
        "answer": "inbox.answer",
        "ask": "inbox.ask",
        "campaign": "rows.campaign",
        "edit": "rows.edit",
        "extend": "leases.extend",
        "inbox": "inbox.inbox",
        "log": "report.log",
        "ls": "rows.ls",
        "move": "rows.move",
        "note": "rows.note",
        "phase": "leases.phase",
        "plan": "plan.plan",
        "prime": "inbox.prime",
        "release": "leases.release",
        "remember": "inbox.remember",
        "resume": "leases.resume",
        "review": "review.review",
        "show": "rows.show",
        "take": "leases.take",
        "takeover": "watch.takeover",
        "waive": "review.waive",
        "watch": "watch.watch",
        "why": "rows.why",
    },
    "workboard": {
        "autopilot": "autopilot.app",
        "budget": "budget.app",
        "claim": "runner.claim_app",
        "cleanup": "setup.cleanup",
        "db": "db.app",
        "demo": "setup.demo",
        "deploy": "review.deploy",
        "dispatch": "dispatch.dispatch",
        "doctor": "setup.doctor",
        "export": "transfer.export",
        "fleet": "fleet.app",
        "health": "runner.health",
        "hook": "seats.hook",
        "host": "host.app",
        "import": "transfer.import_",
        "init": "setup.init",
        "mcp": "seats.mcp",
        "merge": "review.merge",
        "reconcile": "review.reconcile",
        "report": "report.report",
        "roster": "setup.roster_app",
        "run": "runner.run",
        "seat": "seats.app",
        "service": "service.app",
        "setup": "setup.setup",
        "top": "dashboard.top",
        "web": "dashboard.web",
    },
}
_SUMMARIES = {
    "work-task": "A seat's commands: find a row, take it, and say how it ended.",
    "workboard": "The operator's and coordinator's commands: set up, dispatch, oversee.",
}


class _Invocation:
    acting: str | None = None
    session: Session | None = None


def group(help: str | None = None) -> typer.Typer:
    """Make a command that has subcommands, such as `workboard db`."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.info.help = help or app.info.help
    return app


def session() -> Session:
    if _Invocation.session is None:
        _Invocation.session = Session(Settings.from_env(), _Invocation.acting, interactive=os.isatty(0))
    return _Invocation.session


def run(program: str, argv: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    _Invocation.acting = _Invocation.session = None
    # Until the line has parsed, so that a usage error answers in JSON too.
    output.begin(json="--json" in takewhile(lambda word: word != "--", argv))
    try:
        code = root(program).main(list(argv) or ["--help"], prog_name=program, standalone_mode=False)
        return code if isinstance(code, int) else 0
    except typer.TyperException as error:
        return output.fail(InvalidError("usage", error.format_message(), _usage_hint(error, program, argv)))
    except typer.Abort:
        return output.fail(InvalidError("aborted", "the input ended before an answer"))
    except Exception as error:
        return output.fail(answers.explained(error))
    finally:
        if _Invocation.session:
            _warn_of_roster(_Invocation.session, argv)
            _Invocation.session.close()
        output.flush()


def _warn_of_roster(used: Session, argv: Sequence[str]) -> None:
    """Tell a person that the roster's file is not the one in force. An agent is not to go and fix it."""
    if used.roster_fault and not used.settings.instance and argv[0] not in ("roster", "doctor"):
        output.warn("the roster is broken, so the last good one is in force. See why: workboard roster check")


def _usage_hint(error: typer.TyperException, program: str, argv: Sequence[str]) -> str:
    if unknown := getattr(error, "option_name", None):
        if argv[0] == unknown and unknown in ("--json", "--as"):
            return "Options go after the command."
        if any(word.startswith(unknown) and " " in word.partition("=")[0] for word in argv):
            return "Text that starts with a dash goes last, after --"
    context = getattr(error, "ctx", None)
    return f"See: {context.command_path if context else program} --help"


def root(program: str) -> "Command":
    class Lazy(_Commands):
        table = _COMMANDS[program]

    app = typer.Typer(cls=Lazy, help=_SUMMARIES[program], rich_markup_mode=None, pretty_exceptions_enable=False)

    @app.callback()
    def options(
        version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_version)] = False,
    ) -> None:
        gc.freeze()
        gc.enable()

    return typer.main.get_command(app)


class _Commands(TyperGroup):
    """A program's commands, each loaded when it is asked for."""

    table: dict[str, str]

    def list_commands(self, ctx: "Context") -> list[str]:
        return sorted(self.table)

    def resolve_command(self, ctx: "Context", args: list[str]) -> tuple[str | None, "Command | None", list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except typer.TyperException:  # Typer's own suggestions know only the commands that are loaded
            hint = suggestion(args[0], self.list_commands(ctx))
            raise InvalidError("usage", f"there is no command {args[0]!r:.80}", hint) from None

    def get_command(self, ctx: "Context", cmd_name: str) -> "Command | None":
        if cmd_name not in self.table:
            return None
        module, _, name = self.table[cmd_name].partition(".")
        command = _as_command(getattr(importlib.import_module(f"workboard.cli.{module}"), name))
        command.name = cmd_name
        _finish(command)
        return command


def _as_command(definition: typer.Typer | Callable[..., None]) -> "Command":
    if isinstance(definition, typer.Typer):
        return typer.main.get_command(definition)
    app = group()
    app.command()(definition)
    return typer.main.get_command(app)


def _finish(command: "Command") -> None:
    """Give it the help and the options that all commands share."""
    command.short_help = _first_sentence(command.help or "")  # which then wraps in a list of commands, and is not cut
    for parameter in command.params:
        if isinstance(parameter, TyperOption) and parameter.multiple:
            parameter.help = f"{parameter.help} Repeatable."
    if isinstance(command, TyperGroup):
        for subcommand in command.commands.values():
            _finish(subcommand)
        if not command.invoke_without_command:
            return
    own = {name for parameter in command.params for name in parameter.opts}
    command.params += [option for option in _shared_options() if option.opts[0] not in own]


def _first_sentence(text: str) -> str:
    return one_line(text.partition("\n\n")[0]).partition(". ")[0].removesuffix(".") + "."


def _shared_options() -> list[Any]:
    def act_as(value: str | None) -> None:
        _Invocation.acting = value

    def answer_in_json(value: bool) -> None:
        output.begin(json=value)

    def shared(
        acting: Annotated[
            str | None,
            typer.Option("--as", metavar="SEAT", help="The acting seat.", callback=act_as, expose_value=False),
        ] = None,
        json: Annotated[
            bool, typer.Option("--json", help="Print one JSON object.", callback=answer_in_json, expose_value=False)
        ] = False,
    ) -> None: ...

    return _as_command(shared).params


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.reply({"version": version("workboard")}, f"workboard {version('workboard')}")
        raise typer.Exit
