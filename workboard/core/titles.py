"""Whether two titles name the same work, and the stemming that this rests on.

A false match refuses honest work and a missed one only lets a duplicate in, so every doubt counts as a difference.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise

_SHORTEST_STEM = 3


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """One form for a lower-case English word's plural and tenses: `caches`, `cached` and `caching` give `cach`."""
    if not (word.isascii() and word.isalpha()):
        return word
    if word.endswith(("ies", "ied")) and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith("s") and not word.endswith(("ss", "us", "is")) and len(word) > _SHORTEST_STEM:
        word = word[:-1]
    for ending in ("ing", "ed", "e"):
        base = word.removesuffix(ending)
        if base != word and len(base) >= _SHORTEST_STEM and not set(base).isdisjoint("aeiouy"):
            doubled = ending != "e" and len(base) > _SHORTEST_STEM and base[-1] == base[-2] and base[-1] not in "lsfz"
            return base[:-1] if doubled else base
    return word


_FILLER = word_set("a an the please this that some our my its is are be of for in at with and s when")
# These give the words after them a role, so "CSV to JSON" is not "JSON to CSV".
_DIRECTED = word_set("to from into before after over than instead with by for as")
# One of these is never just an extra word.
_DECISIVE = word_set("""
    no not never non without on off up down only before after revert undo remove disable review test document docs
    again part phase v old new
""")
_DECISIVE_STEMS = _DIRECTED | set(map(stem, _DECISIVE))
# One of these says little even in a short title.
_LIGHT_STEMS = frozenset(map(stem, word_set("add fix implement bug issue logic support urgent")))
_SHORT_TITLE = 3
_LONG_TITLE = 5
_SHORTEST_TYPO = 5
_SHORTEST_WRONG_VOWEL = 7
_MAX_SEARCH_WORDS = 6

_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")
# Signs stay where they tell things apart: C, C++ and C#; 1.2 and 12; < and >.
_WORD = re.compile(r"\d+(?:\.\d+)+|[^\s!-/:-@\[-`{-~]+(?:\+\+|#(?!\w))?|->|[<>]=?")


def title_key(title: str) -> str:
    """The title without what can't matter: case, punctuation, filler words, plurals and tenses."""
    return " ".join(word for word in _words(title) if word not in _FILLER) or " ".join(title.casefold().split())


def search_words(title: str) -> list[str]:
    """Pick the title's longest words, as written, to look for candidates by full-text search."""
    found = dict.fromkeys(word for word in re.findall(r"[^\W_]+", title) if word.casefold() not in _FILLER)
    return sorted(found, key=len, reverse=True)[:_MAX_SEARCH_WORDS]


def near_duplicate(a: str, b: str) -> bool:
    """Whether the titles differ only in form, word order, one typo, or one more word in a long title."""
    key_a, key_b = title_key(a), title_key(b)
    if key_a == key_b:
        return True
    words_a, words_b = key_a.split(), key_b.split()
    if "".join(words_a) == "".join(words_b) or "".join(_written(a)) == "".join(_written(b)) != "":
        return _numbers(words_a) == _numbers(words_b)
    if _numbers(words_a) != _numbers(words_b) or _roles_swapped(_words(a), _words(b)):
        return False
    only_a = list((Counter(words_a) - Counter(words_b)).elements())
    only_b = list((Counter(words_b) - Counter(words_a)).elements())
    if len(only_a) == len(only_b) == 1:
        return len(words_a) > 1 and _is_typo(a, only_a[0], b, only_b[0])
    extra = only_a + only_b
    if len(extra) == 1:
        return _adds_nothing(extra[0], min(words_a, words_b, key=len), max(words_a, words_b, key=len))
    return not extra


def _written(title: str) -> list[str]:
    text = unicodedata.normalize("NFKC", title).replace("→", " to ").replace("->", " to ")
    text = re.sub("n['’]t\\b", " not", text)
    kept = text if text.isascii() else "".join(map(_plain, text))
    return _WORD.findall(_UNSPACED.sub(r" \1 ", kept).casefold())


def _plain(letter: str) -> str:
    if letter.isascii():
        return letter
    category = unicodedata.category(letter)
    return "" if category == "Cf" else " " if category.startswith("P") else letter


def _words(title: str) -> list[str]:
    words = [word if word in _FILLER or word in _DIRECTED else stem(word) for word in _written(title)]
    # Where no noun follows, "a" is a name: "Task A", "Plan A: ...", "from A to B".
    named = re.search(r"\w A\b|\b[aA](?:\W*$|[:,)]| (?:to|and|or|with)\b)", title)
    return ["a." if word == "a" and named else word for word in words]


def _numbers(words: list[str]) -> list[str]:
    return [word for word in words if any(letter.isdigit() for letter in word)]


def _roles_swapped(a: list[str], b: list[str]) -> bool:
    """Whether some word moved to the other side of a "to" or "before" while another moved the opposite way."""
    for pivot in _DIRECTED.intersection(a, b):
        before_a, after_a = set(a[: a.index(pivot)]) - _FILLER, set(a[a.index(pivot) + 1 :]) - _FILLER
        before_b, after_b = set(b[: b.index(pivot)]) - _FILLER, set(b[b.index(pivot) + 1 :]) - _FILLER
        if (before_a - after_a) & (after_b - before_b) and (after_a - before_a) & (before_b - after_b):
            return True
    return False


def _adds_nothing(word: str, shorter: list[str], longer: list[str]) -> bool:
    if word in ("on", "to") and longer[-1] != word:
        return len(shorter) >= _SHORT_TITLE and (word == "to" or "turn" not in longer)
    if word in _LIGHT_STEMS:
        return len(shorter) >= _SHORT_TITLE
    return len(shorter) >= _LONG_TITLE and len(word) > 2 and word not in _DECISIVE_STEMS and word.isalpha()


def _is_typo(title_a: str, stem_a: str, title_b: str, stem_b: str) -> bool:
    # A typo can hide an ending from the stemmer, so the words are also compared as written.
    written_a = next((word for word in _written(title_a) if stem(word) == stem_a), stem_a)
    written_b = next((word for word in _written(title_b) if stem(word) == stem_b), stem_b)
    return _one_slip(written_a, written_b) or _one_slip(stem_a, stem_b)


def _one_slip(a: str, b: str) -> bool:
    """Whether two letters are swapped, one dropped, or a vowel wrong. Other changes make words: `login`, `logic`."""
    short, long = sorted((a, b), key=len)
    if len(long) < _SHORTEST_TYPO or not (short + long).isalpha() or short[0] != long[0]:
        return False
    if len(long) == len(short) + 1:
        inner = range(1, len(long) - 1)
        return len(short) >= _SHORTEST_TYPO and any(long[:at] + long[at + 1 :] == short for at in inner)
    if len(long) != len(short):
        return False
    differ = [at for at in range(len(a)) if a[at] != b[at]]
    if len(differ) == 1:
        return len(a) >= _SHORTEST_WRONG_VOWEL and {a[differ[0]], b[differ[0]]} <= set("aeiou")
    return len(differ) == 2 and all(j == i + 1 and (a[i], a[j]) == (b[j], b[i]) for i, j in pairwise(differ))
