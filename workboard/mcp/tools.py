"""The MCP tools. Each class is the `work-task` command of its name, and its fields are that command's options.

Pydantic, on which the MCP library is built, checks the arguments and describes them to a model.
"""

import os
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from workboard.board.rows import DEFAULT_LIMIT, Filter
from workboard.core.errors import InvalidError
from workboard.core.leases import DEFAULT_TERM_TEXT
from workboard.core.rows import MAX_ID, Draft, Kind, Proof, State
from workboard.core.text import MAX_LIST
from workboard.core.units import parse_duration, parse_when
from workboard.workflows.intake import plans
from workboard.workflows.intake.plan_file import PlanSource, parse_values
from workboard.workflows.usage import rows as usage_rows
from workboard.workflows.waits import waits
from workboard.workflows.work import briefs, leases, prime, rows
from workboard.workflows.work.next_step import HOW_TO_RELEASE
from workboard.workflows.work.session import Session

_MOST_FAULTS = 5

_Item = TypeVar("_Item")


def _whole_number(value: object) -> object:
    if isinstance(value, bool):  # or `true` would pass for row 1
        raise ValueError("must be a number")
    return value


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


Number = Annotated[int, Field(ge=0, le=MAX_ID), BeforeValidator(_whole_number)]
Several = Annotated[tuple[_Item, ...], Field(max_length=MAX_LIST), BeforeValidator(_listed)]
RowIds = Annotated[Several[Number], Field(validation_alias=AliasChoices("ids", "id"))]
Unit = Annotated[
    str | None,
    Field(default_factory=lambda: os.environ.get("WORKBOARD_UNIT") or None, description="One of a lead's leases."),
]
Term = Annotated[str, Field(alias="for", description="The term, from now: 1s to 24h.")]
Fence = Annotated[Number | None, Field(description="Act only on the lease with this fence.")]


class Tool(BaseModel):
    """A tool's arguments, and how to run it. The text under a field is its description."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
    reads_only: ClassVar[bool] = False

    @abstractmethod
    def run(self, session: Session) -> object:
        """Call the verb, and return the fields of the answer."""

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        return cls.model_json_schema(schema_generator=_PlainSchema)

    @classmethod
    def checked(cls, given: Mapping[str, object]) -> Self:
        """Validate the arguments. Null counts as left out, since that is what some models mean by it."""
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            faults = [f"{str(fault['loc'][0])[:80]}: {fault['msg']}" for fault in error.errors()[:_MOST_FAULTS]]
            names = ", ".join(cls.input_schema()["properties"]) or "no arguments"
            raise InvalidError("usage", "; ".join(faults), f"This tool takes {names}.") from None


class _PlainSchema(GenerateJsonSchema):
    """Writes schemas without references or unions, which some model APIs refuse, and without titles."""

    def generate(self, schema: core_schema.CoreSchema, mode: Any = "validation") -> JsonSchemaValue:
        whole = super().generate(schema, mode)
        return {key: value for key, value in whole.items() if key not in ("title", "description", "$defs")}

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        if schema["type"] == "enum":
            return {"type": "string", "enum": [member.value for member in schema["members"]]}
        return super().generate_inner(schema)

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"type": "integer"}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return super().default_schema(schema) if schema.get("default") else self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class LsTool(Tool):
    """List unfinished rows, the most urgent first."""

    reads_only = True

    words: str = ""
    """Search titles and briefs."""
    state: Several[State] = ()
    repo: str | None = None
    kind: Kind | None = None
    label: Several[str] = ()
    """A row needs them all."""
    parent: Number | None = None
    free: bool = False
    """Only what can be taken now."""
    mine: bool = False
    """Only what you hold."""
    all: bool = False
    """Done and cancelled rows too."""
    limit: Number = DEFAULT_LIMIT
    """0 lifts the limit."""

    def run(self, session: Session) -> object:
        states = self.state or rows.default_states(finished=self.all)
        wanted = Filter(
            self.words,
            states,
            self.repo,
            self.kind,
            self.label,
            self.free,
            limit=self.limit or None,
            parent=self.parent,
        )
        return rows.ls(session, wanted, mine=self.mine)


class ShowTool(Tool):
    """Show all that it takes to start on a row: its brief, notes and lease."""

    reads_only = True

    id: Number

    def run(self, session: Session) -> object:
        return usage_rows.show(session, self.id)


class WhyTool(Tool):
    """Say what a row waits for, who can act on that, and how."""

    reads_only = True

    id: Number

    def run(self, session: Session) -> object:
        return waits.why(session, self.id)


class AddTool(Tool):
    """Add a row."""

    title: str
    """One line that names the work."""
    body: str = ""
    """What to do, and how to tell it is done."""
    kind: Kind = Kind.FEATURE
    repo: str | None = None
    priority: Number = 2
    """0, the most urgent, to 4."""
    label: Several[str] = ()
    after: Several[Number] = ()
    """Rows to wait for."""
    parent: Number | None = None
    path: Several[str] = ()
    """Files or folders to reserve."""
    shared: bool = False
    """It changes shared code, so it runs alone."""
    not_before: str | None = None
    """A duration from now, or an ISO date or time."""
    ready: bool = False
    """Check the brief and skip the inbox."""
    waive_brief: str | None = None
    """A reason to skip the brief check. It is logged."""
    allow_duplicate: bool = False

    def run(self, session: Session) -> object:
        draft = Draft(labels=self.label, paths=self.path, **self.model_dump(include=set(Draft._fields)))
        draft = draft._replace(not_before=parse_when(self.not_before) if self.not_before else None)
        row = rows.add(session, draft, ready=self.ready, waiver=self.waive_brief, allow_duplicate=self.allow_duplicate)
        return {"row": row, "warnings": briefs.warnings(session, row)}


class PlanTool(Tool):
    """File a campaign and its rows, all or nothing. Filing it again updates the rows that nobody has touched."""

    text: str | None = None
    """TOML: a title, and for each row [rows.KEY] with title, body and any of after (keys or row ids), kind, repo,
    priority, labels, paths, shared, not_before."""
    file: str | None = None
    """The full path of such a file, instead of text."""
    repo: str | None = None
    set: Several[str] = ()
    """NAME=VALUE, for each ${NAME} in the plan."""
    dry_run: bool = False

    def run(self, session: Session) -> object:
        if (self.text is None) == (self.file is None):
            raise InvalidError("usage", "give the plan's text or its file, and not both")
        source = plans.load(Path(self.file)) if self.file else PlanSource(None, self.text or "")
        return plans.file_plan(session, source, parse_values(self.set), repo=self.repo, dry_run=self.dry_run)


class TakeTool(Tool):
    """Claim rows, all or none, and make a worktree for them. Give `ids` or `next`."""

    ids: RowIds = ()
    next: bool = False
    """The most urgent free row that you can do."""
    repo: str | None = None
    term: Term = DEFAULT_TERM_TEXT
    no_worktree: bool = False
    offline: bool = False
    """Start from the base as last fetched."""
    unit: Unit

    def run(self, session: Session) -> object:
        leases.require_ids_or_next(self.ids, next_free=self.next)
        term, worktree = parse_duration(self.term), not self.no_worktree
        return leases.take(
            session, self.ids, repo=self.repo, term=term, worktree=worktree, unit=self.unit, offline=self.offline
        )


class ExtendTool(Tool):
    """Keep your lease for another term."""

    term: Term = DEFAULT_TERM_TEXT
    fence: Fence = None
    unit: Unit

    def run(self, session: Session) -> object:
        return {"lease": leases.extend(session, term=parse_duration(self.term), fence=self.fence, unit=self.unit)}


class ReleaseTool(Tool):
    __doc__ = (
        "End your lease, and say how the work ended. Call it on its own, after you have read your work's results. "
        + HOW_TO_RELEASE
    )

    ids: RowIds = ()
    """By default, all the rows of your lease."""
    to: State | None = None
    """The state to leave the rows in. Needed unless forced."""
    pr: str | None = None
    """The pull request's URL."""
    open_pr: bool = False
    """Push, and open the pull request or find it."""
    evidence: str | None = None
    """What shows that work without code is done."""
    reason: str | None = None
    """Needed for blocked and cancelled."""
    commit: str | None = None
    """The work's last commit, if it was made elsewhere."""
    fence: Fence = None
    unit: Unit
    force: bool = False
    """Break another's lease. Needs a reason, and is logged."""

    def run(self, session: Session) -> object:
        given = Proof(self.reason, self.evidence, head_commit=self.commit, pr_url=self.pr)
        return leases.release(
            session, self.ids, self.to, given, open_pr=self.open_pr, fence=self.fence, unit=self.unit, force=self.force
        )


class NoteTool(Tool):
    """Leave a note on a row, for whoever reads it next."""

    id: Number
    text: str

    def run(self, session: Session) -> object:
        return {"note": rows.note(session, self.id, self.text)}


class PrimeTool(Tool):
    """All that you need after a clear: who you are, your work, your inbox and the rules."""

    reads_only = True

    def run(self, session: Session) -> object:
        return prime.prime(session)


_ALL: tuple[type[Tool], ...] = (
    LsTool,
    ShowTool,
    AddTool,
    TakeTool,
    ExtendTool,
    ReleaseTool,
    NoteTool,
    PrimeTool,
    WhyTool,
    PlanTool,
)
TOOLS = {tool.__name__.removesuffix("Tool").lower(): tool for tool in _ALL}
