"""Finding the token for one forge."""

import shutil
from collections.abc import Mapping

from workboard.adapters.forge.address import Address
from workboard.core.errors import InvalidError
from workboard.core.process import run

_GITEA = ("GITEA_TOKEN", "FORGEJO_TOKEN")
_GITHUB_CLOUD = ("GH_TOKEN", "GITHUB_TOKEN")
_GITHUB_SERVER = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
USUAL_VARIABLES = _GITEA + _GITHUB_CLOUD + _GITHUB_SERVER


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


def _checked(token: str, source: str) -> str:
    # An HTTP library quotes the header that it rejects, which would put the token in a message.
    if not all("!" <= character <= "~" for character in token):
        raise InvalidError("bad_token", f"the token in {source} has a space, a line break or a non-ASCII character")
    return token
