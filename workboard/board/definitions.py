"""Making a board's functions, views and triggers exactly those that `sql/` defines.

They are replaced in place where Postgres allows it, so that calls under way, privileges and users' own views are not
disturbed. One whose result, argument names or columns have changed is renamed out of the way, and is dropped at the
end with those that `sql/` no longer defines. The board keeps a record of what was installed, which tells our objects
from a user's. All of this runs inside the transaction of `schema.changing`.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.rows import args_row, scalar_row
from psycopg.sql import SQL

from workboard.core.decoding import DecodeError, decode
from workboard.core.errors import RefusedError

SQL_FOLDER = Path(__file__).parent / "sql"

_Connection = psycopg.Connection[Any]

_ORDER = ("helpers/*.sql", "verbs/*.sql", "reads/*.sql", "entry.sql", "views/*.sql")
_STATEMENT_START = re.compile(r"^(?=create or replace )", re.MULTILINE)
_DEFINED_NAME = re.compile(r"create or replace (?:function|view) (\w+\.)?(\w+)")

_OBJECTS = """
select o.oid, i.type, i.identity, o.xmin::text, n.nspname = 'workboard_private'
from (select tableoid, oid, xmin, pronamespace from pg_proc
      union all
      select c.tableoid, c.oid, r.xmin, relnamespace from pg_class c join pg_rewrite r on ev_class = c.oid
      where relkind = 'v' and rulename = '_RETURN'
      union all
      select t.tableoid, t.oid, t.xmin, pronamespace from pg_trigger t join pg_proc p on p.oid = tgfoid
     ) o (catalog, oid, xmin, namespace)
join pg_namespace n on n.oid = o.namespace and n.nspname in ('workboard', 'workboard_private'),
     pg_identify_object(o.catalog, o.oid, 0) i
where i.identity is not null
"""
# A comment, because every login can read it, and because a restore must not bring an old one back with the tables.
_RECORD = """
select obj_description(p.oid, 'pg_proc') from pg_proc p join pg_namespace n on n.oid = pronamespace
where (nspname, proname) = ('workboard', 'schema_level')
"""
_DEPENDENT_VIEWS = """
select refobjid, format('create or replace view %%s %%s as %%s', c.oid::regclass,
                        'with (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid))
from pg_depend d join pg_rewrite r on (r.tableoid, r.oid) = (classid, objid) join pg_class c on c.oid = ev_class
where refobjid = any (%(ours)s::oid[]) and c.oid <> all (%(ours)s::oid[]) and relkind = 'v'
"""
_COPY_GRANTS = """
select format('grant %%s %%s on %%s to %%s %%s', privilege_type, '(' || quote_ident(column_name) || ')', %(new)s::text,
              case grantee when 0 then 'public' else grantee::regrole::text end,
              case when is_grantable then 'with grant option' end)
from (select null, relacl from pg_class where oid = %(old)s::oid
      union all
      select attname, attacl from pg_attribute where attrelid = %(old)s::oid
        and attname in (select attname from pg_attribute where attrelid = %(new)s::text::regclass)
     ) granted (column_name, acl), aclexplode(acl)
"""
_EMPTY_VIEWS = """
select format('create or replace view %%s as select %%s', attrelid::regclass, string_agg(
  format('null::%%s %%s as %%I', format_type(atttypid, atttypmod),
         'collate ' || nullif(attcollation, 0)::regcollation, attname), ', ' order by attnum))
from pg_attribute where attrelid = any (%s::oid[]) and attnum > 0 group by attrelid
"""


class SqlDefinition(NamedTuple):
    """A function, view or trigger in the database. `version` changes whenever it is replaced."""

    oid: int
    type: str
    identity: str
    version: str
    private: bool

    @property
    def name(self) -> str:
        return _name(self.identity)


class _InstallRecord(NamedTuple):
    digest: str = ""
    identities: frozenset[str] = frozenset()


def is_installed(connection: _Connection, digest: str) -> bool:
    """Whether this SQL was the last to be installed, with nothing dropped or overloaded since. It takes no lock."""
    record = _record(connection)
    return record.digest == digest and record.identities == {each.identity for each in _ours(connection)}


def views(connection: _Connection) -> list[SqlDefinition]:
    return [each for each in _ours(connection) if each.type == "view"]


def detach_views(connection: _Connection) -> None:
    """Make our views read no table until the next `install`, so that a migration may change any column."""
    _run_generated(connection, _EMPTY_VIEWS, ([view.oid for view in views(connection)],))


def install(connection: _Connection, digest: str) -> None:
    """Apply `sql/`, drop what it no longer defines, and record the result."""
    connection.execute("set local search_path = workboard_private; set local check_function_bodies = off")
    before = _objects(connection)
    old = _ours(connection)
    users_views = connection.execute(_DEPENDENT_VIEWS, {"ours": [each.oid for each in old]}).fetchall()

    renamed: set[int] = set()
    for statement in _statements():
        name = _defined_name(statement)
        renamed |= _replace(connection, statement, [each for each in old if each.name == name])

    after = _objects(connection)
    versions = {(each.oid, each.version) for each in before}
    defined = [each for each in after if (each.oid, each.version) not in versions and each.oid not in renamed]
    obsolete = {each.oid for each in old} - {each.oid for each in defined}
    for statement in {statement for used, statement in users_views if used in obsolete}:
        with suppress(psycopg.ProgrammingError), connection.transaction():  # `_drop` then names it
            connection.execute(statement.encode())
    _drop(connection, [each for each in after if each.oid in obsolete])

    connection.execute((SQL_FOLDER / "grants.sql").read_bytes())
    record = json.dumps({"digest": digest, "identities": sorted(each.identity for each in defined)})
    connection.execute(SQL("comment on function workboard.schema_level is {}").format(record))


def _replace(connection: _Connection, statement: str, old: list[SqlDefinition]) -> set[int]:
    """Run one definition. `old` are the objects that had its name before. Returns those that were renamed."""
    try:
        # A savepoint gives the object a version of its own. It is sent with the statement to save round trips.
        connection.execute(f"savepoint definition; {statement}\n; release definition".encode())
    except psycopg.ProgrammingError:
        connection.execute("rollback to definition; release definition")
        renamed = _rename_unreplaced(connection, old)
        connection.execute(statement.encode())
        for view in (each for each in old if each.type == "view"):
            _run_generated(connection, _COPY_GRANTS, {"old": view.oid, "new": view.identity})
        return renamed
    # An old overload would capture the calls in later definitions, or make them ambiguous.
    return _rename_unreplaced(connection, old)


def _rename_unreplaced(connection: _Connection, old: list[SqlDefinition]) -> set[int]:
    unreplaced = set(old) & set(_objects(connection, among=old)) if old else set()
    for each in unreplaced:
        name = each.name.partition(".")[2]
        connection.execute(f"alter {each.type} {each.identity} rename to {name[:54]}_replaced".encode())
    return {each.oid for each in unreplaced}


def _drop(connection: _Connection, obsolete: list[SqlDefinition]) -> None:
    """Drop them in whatever order works. Never with CASCADE, which would take a user's objects along."""
    while obsolete:
        in_use = {}
        for each in obsolete:
            try:
                with connection.transaction():
                    connection.execute(f"drop {each.type} {each.identity}".encode())
            except psycopg.errors.DependentObjectsStillExist as error:
                in_use[each] = (error.diag.message_detail or "").replace("_replaced", "").splitlines()
        if len(in_use) == len(obsolete):
            uses = "; ".join(sorted({line for lines in in_use.values() for line in lines}))
            message = f"nothing was changed, as this release changes or removes something that is in use: {uses}"
            raise RefusedError(
                "schema_in_use", message, "Drop your own objects among those, and make them again after."
            )
        obsolete = list(in_use)


def _ours(connection: _Connection) -> list[SqlDefinition]:
    """The objects under a name that we installed or now define. With no record, all of the private schema is ours."""
    recorded = _record(connection).identities
    names = {*map(_name, recorded), *map(_defined_name, _statements())}
    return [each for each in _objects(connection) if each.name in names or (each.private and not recorded)]


def _objects(connection: _Connection, among: Iterable[SqlDefinition] = ()) -> list[SqlDefinition]:
    cursor = connection.cursor(row_factory=args_row(SqlDefinition))
    if oids := [each.oid for each in among]:
        return cursor.execute(_OBJECTS + "and o.oid = any (%s::oid[])", (oids,)).fetchall()
    return cursor.execute(_OBJECTS).fetchall()


def _record(connection: _Connection) -> _InstallRecord:
    comment = connection.cursor(row_factory=scalar_row).execute(_RECORD).fetchone()
    try:
        return decode(comment or "", _InstallRecord)
    except DecodeError:  # boards below level 3 have none
        return _InstallRecord()


def _statements() -> list[str]:
    """The text of `sql/` in order, cut before each definition."""
    files = [path for pattern in _ORDER for path in sorted(SQL_FOLDER.glob(pattern))]
    return [part for path in files for part in _STATEMENT_START.split(path.read_text(encoding="utf-8")) if part]


def _defined_name(statement: str) -> str | None:
    found = _DEFINED_NAME.match(statement)
    return f"{found[1] or 'workboard_private.'}{found[2]}" if found else None


def _name(identity: str) -> str:
    return identity.partition("(")[0].replace('"', "")


def _run_generated(connection: _Connection, generator: str, params: Any) -> None:
    for (statement,) in connection.execute(generator.encode(), params).fetchall():
        connection.execute(statement.encode())
