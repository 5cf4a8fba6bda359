"""Small tools for comparing words."""

from functools import lru_cache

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
