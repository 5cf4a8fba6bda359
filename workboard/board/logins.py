"""Making and removing the board's logins. `sql/helpers/logins.sql` says what each kind may do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import NamedTuple

import psycopg
from psycopg.sql import SQL, Identifier, Literal

from workboard.board.connection import Board, Connection
from workboard.core.errors import InvalidError, RefusedError, UnavailableError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_WANTS_PLAIN = re.compile(r"plain[ -]?(?:text|password)|hashed password", re.IGNORECASE)
_MAX_ROLE_BYTES = 63  # Postgres would cut a longer name short, and two logins could then be one role


class LoginKind(StrEnum):
    SEAT = "seat"
    OPERATOR = "operator"
    DASHBOARD = "dashboard"


class Login(NamedTuple):
    name: str
    role: str
    kind: LoginKind


def listed(board: Board) -> list[Login]:
    with _as_owner(board) as connection:
        return list(_logins(connection).values())


class HashRefusedError(UnavailableError):
    """The server takes a password only as plain text, as Neon does."""


def create(board: Board, name: str, kind: LoginKind, password: str, *, replace: bool, hashed: bool = True) -> Login:
    _check_name(name)
    with _as_owner(board) as connection:
        known = _logins(connection).get(name)
        if known and not replace:
            message = f"login {name} exists, and its password can't be shown again"
            raise RefusedError("login_exists", message, "For a new password, add --force.")
        login = Login(name, known.role if known else _unused_role(connection, name), kind)
        role = Identifier(login.role)
        if _exists(connection, login.role):
            _revoke(connection, role)
        else:
            connection.execute(SQL("create role {} login").format(role))
        if hashed:  # here, so that neither the server's log nor pg_stat_activity can show it
            password = connection.pgconn.encrypt_password(password.encode(), b"", b"scram-sha-256").decode()
        connection.execute(SQL("alter role {} password {}").format(role, Literal(password)))
        connection.execute(SQL("grant connect on database {} to {}").format(_database(connection), role))
        connection.execute("select workboard_private.grant_login(%s, %s)", (login.role, kind.value))
        connection.execute(
            "insert into workboard_private.logins (name, role, kind) values (%s, %s, %s) "
            "on conflict (name) do update set kind = excluded.kind",
            (name, login.role, kind.value),
        )
        return login


def remove(board: Board, name: str) -> Login:
    _check_name(name)
    with _as_owner(board) as connection:
        login = _logins(connection).get(name)
        if not login:
            raise InvalidError("unknown_login", f"the board has no login {name}", "List them: workboard db login")
        connection.execute("delete from workboard_private.logins where name = %s", (name,))
        if _exists(connection, login.role):
            _revoke(connection, Identifier(login.role))
            # Not every owner may end another role's connections. One that stays open has lost its privileges.
            with suppress(psycopg.errors.InsufficientPrivilege), connection.transaction():
                ending = "select pg_terminate_backend(pid) from pg_stat_activity where usename = %s"
                connection.execute(ending, (login.role,))
            connection.execute(SQL("drop role {}").format(Identifier(login.role)))
        return login


def may_write(board: Board) -> bool:
    """Whether the login in use may write at all. A dashboard's may not."""
    asked = "select has_function_privilege('workboard.call'::regproc, 'execute') as may"
    return bool(board.query(asked)[0]["may"])


def user_name(board: Board, role: str) -> str:
    """Name the user that connects as a role. Supabase's pooler routes by a suffix, which Postgres never sees."""
    with _as_owner(board) as connection:
        own_role = connection.execute("select session_user as name").fetchall()[0]["name"]
        user = connection.info.user
    return role + user.removeprefix(own_role) if user.startswith(f"{own_role}.") else role


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidError("bad_name", f"{name[:80]!r} can't name a login", "Use letters, digits, and _ . or - inside.")


@contextmanager
def _as_owner(board: Board) -> Iterator[Connection]:
    try:
        with board.connection.transaction():
            board.connection.execute("lock table workboard_private.logins in exclusive mode")
            yield board.connection
    except psycopg.errors.InsufficientPrivilege as error:
        hint = "Use the login that owns the board. It needs CREATEROLE."
        raise InvalidError("not_allowed", f"can't manage logins: {error.diag.message_primary}", hint) from None
    except psycopg.errors.DependentObjectsStillExist as error:
        message = f"{error.diag.message_primary}: {error.diag.message_detail}"
        raise RefusedError("login_in_use", message, "Revoke or reassign those first.") from None
    except psycopg.DatabaseError as error:
        said = str(error).splitlines()[0]  # the other lines may quote a statement, and the password in it
        if _WANTS_PLAIN.search(str(error)):
            raise HashRefusedError("login_failed", f"the server refused the password: {said}") from None
        if isinstance(error, psycopg.OperationalError):
            raise UnavailableError("board_down", f"the board failed: {said}") from None
        raise UnavailableError("login_failed", f"the server refused the change: {said}") from None


def _logins(connection: Connection) -> dict[str, Login]:
    rows = connection.execute("select name, role, kind from workboard_private.logins order by name")
    return {row["name"]: Login(row["name"], row["role"], LoginKind(row["kind"])) for row in rows}


def _unused_role(connection: Connection, name: str) -> str:
    """Name a new login's role. Roles belong to the server, so the database's name keeps two boards' apart."""
    role = f"{connection.info.dbname}_{name}"
    if len(role.encode()) > _MAX_ROLE_BYTES:
        raise InvalidError("bad_name", f"the role {role} would be over {_MAX_ROLE_BYTES} bytes", "Shorten the name.")
    if _exists(connection, role):
        message = f"the server has a role {role} that is no login of this board"
        raise RefusedError("role_exists", message, "Choose another name, or drop that role.")
    return role


def _exists(connection: Connection, role: str) -> bool:
    return bool(connection.execute("select from pg_roles where rolname = %s", (role,)).rowcount)


def _database(connection: Connection) -> Identifier:
    # Not the name in the URL, which may be a pooler's alias.
    return Identifier(connection.execute("select current_database() as name").fetchall()[0]["name"])


def _revoke(connection: Connection, role: Identifier) -> None:
    statements = SQL(
        "revoke all on all tables in schema workboard from {role};"
        "revoke all on all functions in schema workboard from {role};"
        "revoke all on schema workboard from {role};"
        "revoke all on database {database} from {role}"
    )
    connection.execute(statements.format(role=role, database=_database(connection)))
