"""The rules of the road: what the client does when the forge limits, fails, redirects or talks nonsense."""

import gzip
import json
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.forges.github import ACCOUNTS, GitHubSite
from tests.support.forges.github_server import GitHubServer, Reply, error
from tests.support.forges.site import TOKEN_ENV
from workboard.adapters.forge import client
from workboard.adapters.forge.cache import ForgeCache
from workboard.core.errors import InvalidError, UnavailableError, UnconfirmedError
from workboard.core.forge import ForgeDeniedError, RateLimitedError


@pytest.fixture
def site(github_site):
    github_site.add_issue("One")
    return github_site


def statuses(site):
    return [request.status for request in site.server.requests]


def test_another_client_asks_with_the_first_ones_etag_and_spends_no_quota(site):
    first = site.forge().issue(1)
    later = site.forge()
    assert later.issue(1) == first
    assert statuses(site) == [200, 304]
    assert later.requests_left() == site.server.remaining == 4999


def test_another_token_shares_no_replies(site):
    site.forge().issue(1)
    site.server.accounts = {"another": "bot"}
    site.env[TOKEN_ENV] = "another"
    site.forge().issue(1)
    assert statuses(site) == [200, 200]


def test_a_damaged_cache_costs_only_a_request(site):
    first = site.forge().issue(1)
    for path in (site.folder / "cache").rglob("*"):
        if path.is_file():
            path.write_text('{"bo')
    assert site.forge().issue(1) == first
    assert statuses(site) == [200, 200]


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (lambda: error(403, "You have exceeded a secondary rate limit.", x_ratelimit_remaining=4000), 60),
        (lambda: error(403, "Forbidden", retry_after=300), 300),
        (lambda: error(429, "Slow down"), 60),
        (lambda: error(403, "No", x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time()) + 900), 900),
    ],
)
def test_one_refusal_silences_every_client_for_as_long_as_it_asks(site, refusal, seconds):
    site.server.intercept = lambda _: refusal()
    before = datetime.now(UTC)
    for _ in range(30):
        with pytest.raises(RateLimitedError) as limited:
            site.forge().issue(1)
    assert len(site.server.requests) == 1
    assert before - timedelta(seconds=1) <= limited.value.until - timedelta(seconds=seconds) <= datetime.now(UTC)


def test_the_pause_doubles_with_each_round_of_refusals_and_resets_after_an_answer(tmp_path, monkeypatch):
    now = 1e9
    monkeypatch.setattr(time, "time", lambda: now)
    pauses = []
    for answered in (False, False, False, True):
        if answered:
            ForgeCache(tmp_path, "api", "token").reset_back_off()
        with ThreadPoolExecutor(5) as pool:
            ends = set(pool.map(lambda _: ForgeCache(tmp_path, "api", "token").back_off({}).timestamp(), range(5)))
        pauses.append(max(ends) - now)
        now = max(ends) + 1
    assert pauses == [60, 120, 240, 60]


def test_a_lack_of_permission_is_a_clear_error_and_no_pause(site):
    site.server.intercept = lambda _: error(403, "Resource not accessible by integration", x_ratelimit_remaining=4000)
    with pytest.raises(ForgeDeniedError, match="not accessible") as denied:
        site.forge().issue(1)
    assert TOKEN_ENV in denied.value.hint
    site.server.intercept = None
    assert site.forge().issue(1).title == "One"


@pytest.mark.parametrize(
    "reply", [error(500, "Oops"), Reply(None), Reply(200, b"<html>sign in"), Reply(200, {}), Reply(200, [{"id": 1}])]
)
def test_a_failed_read_is_unavailable_even_with_a_stored_reply(site, reply):
    site.forge().comments(1)
    site.server.intercept = lambda _: reply
    with pytest.raises(UnavailableError):
        site.forge().comments(1)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(200, b" " * (2 << 20)), "limit of 1 MiB"),
        (Reply(200, gzip.compress(b" " * (2 << 20)), {"content-encoding": "gzip"}), "limit of 1 MiB"),
        (Reply(200, b"[" * 300 + b"]" * 300), "unexpected shape"),
        (Reply(200, b"[" * 100_000), "unexpected shape"),
        (Reply(500, b"[" * 100_000), "answered 500"),
        (Reply(200, [], {"link": '<http://127.0.0.1:port/>; rel="next"'}), "no URL"),
    ],
)
def test_a_reply_beyond_the_limits_is_refused_with_the_cause(site, monkeypatch, reply, cause):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 1 << 20)
    site.server.intercept = lambda _: reply
    with pytest.raises(UnavailableError, match=cause):
        site.forge().comments(1)


def test_a_reply_that_outlasts_its_time_is_given_up(site, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_REPLY_SECONDS", -1)
    with pytest.raises(UnavailableError, match="did not end"):
        site.forge().issue(1)


def test_a_compressed_reply_is_read_and_its_text_made_fit_to_store(site):
    issue = json.dumps(site.items[1] | {"title": "a\0b\ud800"}).encode()
    site.server.intercept = lambda _: Reply(200, gzip.compress(issue), {"content-encoding": "gzip"})
    assert site.forge().issue(1).title == "a\ufffdb\ufffd"


def test_a_field_of_the_wrong_kind_never_leaves_the_adapter(site):
    site.push("wb/1", {"a": "a\n"})
    forge = site.forge()
    number = forge.propose("wb/1", "main", "Add a", "").number
    pull = site._pull(number)
    for wrong in (
        {"title": None},
        {"number": 2**63},
        {"labels": [{"name": 7}]},
        {"head": pull["head"] | {"sha": "--all"}},
    ):
        site.server.intercept = lambda _, wrong=wrong: Reply(200, pull | wrong)
        with pytest.raises(UnavailableError, match="unexpected shape"):
            forge.pull(number)


def test_a_forge_that_hangs_is_unavailable_after_the_timeout(site, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", httpx.Timeout(0.05))
    with site.server._lock, pytest.raises(UnavailableError, match="timed out"):
        site.forge().issue(1)


@pytest.mark.parametrize("reply", [error(502, "Bad gateway"), Reply(None)])
def test_a_write_whose_answer_is_lost_is_unconfirmed_and_not_repeated(site, reply):
    site.server.intercept = lambda _: reply
    with pytest.raises(UnconfirmedError):
        site.forge().comment(1, "hello")
    assert len(site.server.requests) == 1


def test_neither_a_redirect_nor_a_link_takes_the_token_to_another_server(site):
    for count in range(101):
        site.add_comment(1, str(count))
    with GitHubServer({}) as elsewhere:

        def link_elsewhere(request):
            reply = site.server.serve(request)
            reply.headers = {name: text.replace(site.server.url, elsewhere.url) for name, text in reply.headers.items()}
            return reply

        site.server.intercept = link_elsewhere
        assert len(site.forge().comments(1)) == 101
        site.server.intercept = lambda _: Reply(302, headers={"location": f"{elsewhere.url}/"})
        with pytest.raises(ForgeDeniedError, match="redirects"):
            site.forge().issue(1)
    assert elsewhere.requests == []


def test_the_token_is_in_no_message_and_no_file(site):
    site.forge().issue(1)
    site.server.intercept = lambda _: error(401, f"token {site.token} is not valid")
    with pytest.raises(ForgeDeniedError) as denied:
        site.forge().issue(1)
    stored = [f"{path} {path.read_text()}" for path in (site.folder / "cache").rglob("*") if path.is_file()]
    assert stored
    assert not any(site.token in text for text in [denied.value.message, denied.value.hint, *stored])


def test_a_list_that_never_ends_is_given_up(site, monkeypatch):
    monkeypatch.setattr(client, "MAX_PAGES", 3)
    site.server.intercept = lambda _: Reply(200, [], {"link": '<?page=2>; rel="next"'})
    with pytest.raises(UnavailableError, match="more than 3 pages"):
        site.forge().comments(1)


@pytest.mark.parametrize(("name", "value"), [("all_proxy", "nonsense://127.0.0.1:1"), ("SSL_CERT_FILE", "/no/such")])
def test_network_settings_that_cannot_be_used_are_named(site, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InvalidError, match="proxy or certificate"):
        site.forge().issue(1)


def test_a_company_certificate_authority_is_named_as_the_cause_and_trusted_once_given(tmp_path, monkeypatch):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=corp -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    with GitHubServer(ACCOUNTS, tls=tls) as server:
        site = GitHubSite(server, tmp_path / "github")
        with pytest.raises(ForgeDeniedError) as denied:
            site.forge().account()
        assert "SSL_CERT_FILE" in denied.value.hint
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        assert site.forge().account() == "bot"


def test_a_full_last_page_that_a_cursor_led_to_ends_the_list_and_hides_no_later_page(site):
    for count in range(199):
        site.add_issue(str(count))
    assert len(site.forge().all_issues()) == 200
    site.items = {0: site.items[1] | {"number": 0}} | site.items  # listed last, so the first two pages stay the same
    site.comments[0] = []
    assert len(site.forge().all_issues()) == 201
