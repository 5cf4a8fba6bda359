import pytest

from workboard.adapters.forge.address import Address, find_token
from workboard.core.errors import InvalidError

CLOUD = Address("github", "https://github.com", "acme/api")
ENTERPRISE = Address("github", "https://ghe.example.com", "acme/api")


@pytest.mark.parametrize(
    ("flavour", "url", "api"),
    [
        ("github", "git@github.com:acme/api.git", "https://api.github.com"),
        ("github", "ssh://git@ssh.github.com:443/acme/api", "https://api.github.com"),
        ("github", "https://me:secret@GitHub.com:443/acme/api.git/", "https://api.github.com"),
        ("github", "https://corp.ghe.com/acme/api", "https://api.corp.ghe.com"),
        ("github", "https://github.com.example.com/acme/api", "https://github.com.example.com/api/v3"),
        ("gitea", "ssh://git@code.example.com:2222/acme/api.git", "https://code.example.com/api/v1"),
        ("gitea", "http://[::1]:3000/gitea/acme/api", "http://[::1]:3000/gitea/api/v1"),
    ],
)
def test_the_api_is_on_the_host_of_the_url(flavour, url, api):
    address = Address.parse(flavour, url)
    assert (address.api, address.slug) == (api, "acme/api")


@pytest.mark.parametrize(
    "url", ["/srv/acme/api.git", "../acme/api", "file:///acme/api", "https://x/api", "https://x:y/a/b", "http://x/../b"]
)
def test_a_path_or_a_partial_url_names_no_forge(url):
    assert Address.parse("github", url) is None


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("https://github.com/Acme/API/pull/7/files?w=1", 7),
        ("https://github.com/acme/api/pull/7#issuecomment-1", 7),
        ("acme/api#7", 7),
        ("#7", 7),
        ("7", 7),
        ("acme/web#7", None),
        ("https://github.com/acme/api2/pull/7", None),
        ("https://github.com/acme/web/pull/7/acme/api/pull/7", None),
        ("https://example.com/acme/api/pull/7", None),
        ("https://github.com/acme/api/issues/7", None),
    ],
)
def test_only_this_repositorys_pull_requests_have_a_number(text, number):
    assert CLOUD.pull_number(text) == number


def test_a_token_for_one_kind_of_host_is_not_offered_to_another():
    env = {"GITHUB_TOKEN": "cloud", "GITEA_TOKEN": "gitea", "MINE": "mine\n"}
    assert find_token(CLOUD, None, env) == "cloud"
    assert find_token(ENTERPRISE, None, env) is None
    assert find_token(ENTERPRISE, "MINE", env) == "mine"
    assert find_token(CLOUD, "UNSET", env) is None
    assert find_token(Address("gitea", "https://code.example.com", "acme/api"), None, env) == "gitea"


def test_gh_is_asked_for_the_token_of_that_very_host(tmp_path):
    gh = tmp_path / "gh"
    gh.write_text('#!/bin/sh\necho "$1-$2$3=$4"\n')
    gh.chmod(0o755)
    assert find_token(ENTERPRISE, None, {"PATH": str(tmp_path)}) == "auth-token--hostname=ghe.example.com"


def test_a_malformed_token_is_refused_without_being_shown():
    with pytest.raises(InvalidError, match="GH_TOKEN") as refused:
        find_token(CLOUD, None, {"GH_TOKEN": "sec\nret"})
    assert "sec" not in refused.value.message


@pytest.mark.parametrize(
    ("real", "site"), [("github.com", CLOUD.site), ("ssh.github.com", CLOUD.site), ("10.0.0.1", "https://work")]
)
def test_an_ssh_alias_is_followed_to_github_and_nowhere_else(tmp_path, monkeypatch, real, site):
    (tmp_path / "ssh").write_text(f'#!/bin/sh\n[ "$*" = "-G -- work" ] && echo "user git" && echo "hostname {real}"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    url = "git@work:acme/api.git"
    assert Address.parse("github", url).past_ssh_alias(url) == Address("github", site, "acme/api")
