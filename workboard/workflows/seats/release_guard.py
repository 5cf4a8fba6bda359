"""Noticing a `work-task release` that shares a shell command with other work. A release follows reading the result.

`shlex` knows quotes but not here-documents or substitutions. The reader here does only as much as it takes to tell a
command from a mention of one, and accepts any text: a script that a shell would reject is read as far as it goes.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

REFUSAL = (
    "refused: `work-task release` must be a command of its own, so none of this ran. "
    "Run the other commands, read their output, then release."
)
MAX_SCRIPT = 1_000_000
MAX_SHELLS = 5  # one inside another. Each reads the text again.

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh", "fish"}
# Programs that run the rest of their arguments as a command.
_WRAPPERS = {"command", "env", "exec", "nice", "nohup", "setsid", "stdbuf", "sudo", "time", "timeout", "xargs"}
_LAUNCHERS = {"pipx", "poetry", "uv", "uvx"}
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_SCRIPT_FLAG = re.compile(r"-[A-Zabd-z]*c[A-Za-z]*")

_SKIPPED = re.compile(r"[ \t\r]+|\\\n|#[^\n]*")
_HEREDOC = re.compile(r"\d*<<(?!<)-?[ \t]*")
_HERESTRING = re.compile(r"<<<[ \t]*")
_GROUP = re.compile(r"[<>]?\(")
_REDIRECT = re.compile(r"(?:\d*|&)[<>][&|>]?[ \t]*")
_SEPARATOR = re.compile(r"[;&|\n)]")
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'([^']*)'?|\$'((?:[^'\\]|\\.)*)'?", re.DOTALL)
_BACKQUOTED = re.compile(r"`((?:[^`\\]|\\.)*)`?", re.DOTALL)
_ARITHMETIC = re.compile(r"\$\(\([^()]*\)\)")
_SUBSTITUTION = re.compile(r"\$\(")
_PLAIN = re.compile(r".[\w./=-]*", re.DOTALL)
_LINE = re.compile(r"([^\n]+)\n?|\n")
_WORD_ENDS = " \t\r\n;&|()<>"


def chains_release(script: str) -> bool:
    """Whether the script runs `work-task release` and anything else. It catches a habit, and is no sandbox."""
    if len(script) > MAX_SCRIPT:
        return False
    try:
        run = list(_programs(script))
    except RecursionError:
        return False
    return len(run) > 1 and any(words[:2] == ["work-task", "release"] and "--help" not in words for words in run)


def _programs(script: str, depth: int = 0) -> Iterator[list[str]]:
    """Yield each program that would run, by its bare name, with its arguments."""
    for command in commands(script):
        words = _unwrapped(command.words)
        if not words:
            continue
        inner = _inner_scripts(words, command.fed) if depth < MAX_SHELLS else []
        for each in inner:
            yield from _programs(each, depth + 1)
        if not inner:
            yield words


def _unwrapped(words: list[str]) -> list[str]:
    words = list(dropwhile(lambda word: word in _KEYWORDS or _ASSIGNMENT.match(word), words))
    names = [word.rpartition("/")[2] for word in words]
    start = 0
    if names and names[0] in _WRAPPERS | _LAUNCHERS:
        start = next((index for index, name in enumerate(names) if name == "work-task" or name in _SHELLS), 0)
    return names[start : start + 1] + words[start + 1 :]


def _inner_scripts(words: list[str], fed: list[str]) -> list[str]:
    if words[0] == "eval":
        return [" ".join(words[1:])]
    if words[0] not in _SHELLS:
        return []
    from_flag = list(dropwhile(lambda word: not _SCRIPT_FLAG.fullmatch(word), words))
    return [word for word in from_flag if not word.startswith("-")][:1] or fed


class ShellCommand(NamedTuple):
    words: list[str]  # unquoted, without redirections
    fed: list[str]  # its here-documents and here-strings


def commands(script: str) -> list[ShellCommand]:
    """List every simple command, those in subshells and substitutions included."""
    reader = _Reader(script, [])
    reader.read_list(nested=False)
    return [command for command in reader.found if command.words]


class _Reader:
    def __init__(self, text: str, found: list[ShellCommand]) -> None:
        self.text = text
        self.found = found
        self.at = 0
        self.awaited: list[tuple[ShellCommand, str, bool]] = []  # here-documents that begin on the next line

    def read_list(self, *, nested: bool) -> None:
        command = self._begin()
        while self.at < len(self.text):
            if self._take(_SKIPPED):
                continue
            if self._take(_HERESTRING):
                command.fed.append(self._word())
            elif self._take(_HEREDOC):
                start, delimiter = self.at, self._word()
                self.awaited.append((command, delimiter, self.text[start : self.at] == delimiter))
            elif self._take(_GROUP):
                self.read_list(nested=True)
            elif self._take(_REDIRECT):
                self._word()
            elif separator := self._take(_SEPARATOR):
                if separator[0] == ")" and nested:
                    return
                if separator[0] == "\n":
                    self._read_heredocs()
                command = self._begin()
            else:
                command.words.append(self._word())

    def _begin(self) -> ShellCommand:
        self.found.append(ShellCommand([], []))
        return self.found[-1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def _word(self) -> str:
        parts = []
        while self.at < len(self.text) and self.text[self.at] not in _WORD_ENDS:
            if quoted := self._take(_SINGLE_QUOTED):
                parts.append(quoted[1] or (quoted[2] or "").replace("\\n", "\n"))
            elif self.text[self.at] == '"':
                self.at += 1
                parts.append(self._expanded(until='"'))
            else:
                parts.append(self._piece())
        return "".join(parts)

    def _expanded(self, until: str | None) -> str:
        """Read text in which only substitutions and escapes are special."""
        parts = []
        while self.at < len(self.text) and self.text[self.at] != until:
            parts.append(self._piece())
        self.at += 1
        return "".join(parts)

    def _piece(self) -> str:
        if escape := self._take(_ESCAPE):
            return escape[1].strip("\n")
        if self._take(_ARITHMETIC):
            return "0"
        if self._take(_SUBSTITUTION):
            return self._substitution()
        if backquoted := self._take(_BACKQUOTED):
            _Reader(backquoted[1], self.found).read_list(nested=False)
            return "$()"
        plain = self._take(_PLAIN)
        return plain[0] if plain else ""

    def _substitution(self) -> str:
        start = len(self.found)
        self.read_list(nested=True)
        match [command for command in self.found[start:] if command.words]:
            case [ShellCommand(["cat"], [text])]:  # "$(cat <<EOF …)" is only a way to quote text
                del self.found[start:]
                return text
        return "$()"

    def _read_heredocs(self) -> None:
        for command, delimiter, expands in self.awaited:
            lines = []
            while (line := self._take(_LINE)) and line[0].strip("\t\r\n") != delimiter:
                lines.append(line[0])
            body = "".join(lines)
            command.fed.append(_Reader(body, self.found)._expanded(until=None) if expands else body)
        self.awaited = []
