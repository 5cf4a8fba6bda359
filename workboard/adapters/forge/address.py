"""Where a hosted repository is, worked out from its URL, and which token goes with it."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import urlsplit

from workboard.core.errors import InvalidError
from workboard.core.process import run

Flavour = Literal["github", "gitea"]

_NAME = r"(?!\.\.?(?:/|$))[\w.-]+"
_PATH = re.compile(rf"(?P<prefix>(?:/{_NAME})*)/(?P<slug>{_NAME}/{_NAME})", re.ASCII)
_SCP = re.compile(r"(?:[^@/]+@)?(?P<host>[\w.-]+):/?(?P<path>[^/].*)")
_PULL_URL = re.compile(r"(?P<repo>.+?)/pulls?/(?P<number>[0-9]{1,9})(?:[/?#].*)?")
_PULL_SHORT = re.compile(r"(?:(?P<slug>[\w.-]+/[\w.-]+)?#)?(?P<number>[0-9]{1,9})")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_GITHUB_ALIASES = ("www.github.com", "ssh.github.com")

_GITEA = ("GITEA_TOKEN", "FORGEJO_TOKEN")
_GITHUB_CLOUD = ("GH_TOKEN", "GITHUB_TOKEN")
_GITHUB_SERVER = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
USUAL_VARIABLES = _GITEA + _GITHUB_CLOUD + _GITHUB_SERVER


@dataclass(frozen=True)
class Address:
    """A repository on a forge. `site` is the forge's root, such as https://example.com/gitea, with no credentials."""

    flavour: Flavour
    site: str
    slug: str

    @classmethod
    def parse(cls, flavour: Flavour, url: str) -> Self | None:
        """Read a web or clone URL. A local path names no forge."""
        if "://" not in url and (scp := _SCP.fullmatch(url)):
            url = f"ssh://{scp['host']}/{scp['path']}"
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            return None
        path = _PATH.fullmatch(parts.path.rstrip("/").removesuffix(".git"))
        if not host or not path or parts.scheme not in ("http", "https", "ssh", "git"):
            return None
        scheme = parts.scheme if parts.scheme in _DEFAULT_PORTS else "https"
        host = "github.com" if host in _GITHUB_ALIASES else f"[{host}]" if ":" in host else host
        if port and scheme == parts.scheme and port != _DEFAULT_PORTS[scheme]:
            host = f"{host}:{port}"
        return cls(flavour, f"{scheme}://{host}{path['prefix']}", path["slug"])

    @property
    def host(self) -> str:
        return urlsplit(self.site).netloc

    @property
    def url(self) -> str:
        return f"{self.site}/{self.slug}"

    @property
    def in_github_cloud(self) -> bool:
        return self.flavour == "github" and (self.host == "github.com" or self.host.endswith(".ghe.com"))

    @property
    def api(self) -> str:
        if self.in_github_cloud:
            return f"https://api.{self.host}"
        return f"{self.site}/api/{'v3' if self.flavour == 'github' else 'v1'}"

    def pull_url(self, number: int) -> str:
        return f"{self.url}/{'pull' if self.flavour == 'github' else 'pulls'}/{number}"

    def named_in(self, url: str) -> Self | None:
        """The repository that a pull request's URL names, which may be this one under another host name."""
        found = _PULL_URL.fullmatch(url)
        return self.parse(self.flavour, found["repo"]) if found else None

    def pull_number(self, text: str) -> int | None:
        """The number in a pull request's URL, `owner/repo#7` or `7`, if that is a pull request of this repository."""
        if short := _PULL_SHORT.fullmatch(text):
            return int(short["number"]) if (short["slug"] or self.slug).lower() == self.slug.lower() else None
        found, named = _PULL_URL.fullmatch(text), self.named_in(text)
        return int(found["number"]) if found and named and named.url.lower() == self.url.lower() else None

    def past_ssh_alias(self, url: str) -> Self:
        """This address on GitHub's own host, if `url` reaches that through an alias in the user's SSH settings.

        No other host is followed: the machine that serves SSH need not be the one to trust with the token.
        """
        if self.flavour != "github" or self.in_github_cloud or url.startswith(("http://", "https://")):
            return self
        real = self.parse(self.flavour, f"ssh://{_ssh_host(self.host)}/{self.slug}")
        return real if real and real.in_github_cloud else self


def token_variables(address: Address, token_env: str | None) -> tuple[str, ...]:
    if token_env:
        return (token_env,)
    if address.flavour == "gitea":
        return _GITEA
    # The split that `gh` makes: a token for github.com is not offered to some other server.
    return _GITHUB_CLOUD if address.in_github_cloud else _GITHUB_SERVER


def find_token(address: Address, token_env: str | None, env: Mapping[str, str]) -> str | None:
    """The token from the environment, else from `gh`. Without one, a public repository can still be read."""
    for name in token_variables(address, token_env):
        if token := env.get(name, "").strip():
            return _checked(token, f"${name}")
    if address.flavour == "github" and not token_env and (gh := shutil.which("gh", path=env.get("PATH", ""))):
        answer = run([gh, "auth", "token", "--hostname", address.host], timeout=20, env=env)
        if answer.ok and answer.stdout.strip():
            return _checked(answer.stdout.strip(), "`gh auth token`")
    return None


def _ssh_host(alias: str) -> str:
    if not shutil.which("ssh"):
        return alias
    found = re.search(r"^hostname (\S+)", run(["ssh", "-G", "--", alias], timeout=20).stdout, re.MULTILINE)
    return found[1] if found else alias


def _checked(token: str, source: str) -> str:
    # An HTTP library quotes the header that it rejects, which would put the token in a message.
    if not all("!" <= character <= "~" for character in token):
        raise InvalidError("bad_token", f"the token in {source} has a space, a line break or a non-ASCII character")
    return token
