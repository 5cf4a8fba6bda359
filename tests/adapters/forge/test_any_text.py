"""Addresses and links come from outside, so no text may crash their readers or carry a secret through."""

from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

from workboard.adapters.forge.address import Address
from workboard.adapters.forge.connect import connect
from workboard.core.errors import InvalidError
from workboard.core.text import masked

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
pieces = st.lists(st.sampled_from([*"/:@#?[].% \n\0", "a", "7", "é", "\udcff", "xn--", "pull"]), max_size=6).map(
    "".join
)


@seeded
@given(host=pieces, tail=pieces)
@example(host="999.1.1.1", tail="")
@example(host="\udcff", tail="")
def test_any_url_gives_a_client_or_a_clear_refusal(tmp_path_factory, host, tail):
    address = Address.parse("gitea", f"https://me:s3cret@{host}/acme/api{tail}")
    if address is None:
        return
    assert "s3cret" not in address.url
    assert address.pull_number(f"https://elsewhere.invalid/acme/api/pull/7{tail}") is None
    with suppress(InvalidError):  # making a client sends nothing
        assert connect(address, tmp_path_factory.getbasetemp(), {}).requests_left() is None


@seeded
@given(user=st.text("ab:%@", max_size=5), around=st.text(max_size=10))
def test_no_password_in_a_url_survives_masking(user, around):
    assert "s3cret" not in masked(f"{around} https://{user}s3cret@example.invalid/a {around}")
