"""From an address to a client for it. Importing this loads httpx, so do it only when a forge is needed."""

from collections.abc import Mapping
from pathlib import Path

from workboard.adapters.forge.address import Address, find_token, token_variables
from workboard.adapters.forge.cache import ForgeCache
from workboard.adapters.forge.client import Client
from workboard.adapters.forge.gitea import Gitea
from workboard.adapters.forge.github import GitHub
from workboard.core.forge import HostedForge


def connect(address: Address, cache: Path, env: Mapping[str, str], *, token_env: str | None = None) -> HostedForge:
    flavour = GitHub if address.flavour == "github" else Gitea
    token = find_token(address, token_env, env)
    sources = " or ".join(token_variables(address, token_env))
    if address.flavour == "github" and not token_env:
        sources += ", or `gh auth login`"
    client = Client(
        address.api,
        ForgeCache(cache, address.api, token),
        token=token,
        token_hint=f"Check the token's access ({sources})." if token else f"No token was found: use {sources}.",
        headers=flavour.HEADERS,
        paging=flavour.PAGING,
    )
    return flavour(client, address)
