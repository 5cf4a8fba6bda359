import random

import pytest

from workboard.core.text import NotTextError, checked, decode, some, storable


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_something_else(encoding):
    choose = random.Random(0).choices
    for size in [0, 1, 2, 3, 8, 60] * 20:
        text = "".join(choose("ab ,\n\x1b[é€“Ã©❯─░日👍", k=size))
        assert decode(text.replace("\n", "\r\n").encode(encoding), windows_1252=True).text == text


@pytest.mark.parametrize("text", ["é", "Fix it\n" * 3000 + "José", "Größe – “x” €5"], ids=range(3))
def test_windows_1252_is_read_where_it_is_asked_for(text):
    assert decode(text.encode("cp1252"), windows_1252=True) == (text, "cp1252")
    with pytest.raises(NotTextError, match="not valid UTF-8") as refusal:
        decode(text.encode("cp1252"))
    assert refusal.value.line == text.count("\n") + 1


@pytest.mark.parametrize("data", [b"\x7fELF\2\1\1\0\0", random.Random(0).randbytes(2000)], ids=range(2))
def test_binary_is_refused(data):
    with pytest.raises(NotTextError):
        decode(data, windows_1252=True)


def test_a_long_list_is_counted_and_not_spelt_out():
    assert (some("ab", 2), some("abcd", 2)) == ("a, b", "a, b and 2 more")


def test_storable_text_passes_the_check():
    assert checked("text", storable("a\0b\udce9é"), 10) == "a\ufffdb\ufffdé"
