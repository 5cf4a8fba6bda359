"""Which words of a brief carry information."""

import re

from workboard.core.titles import stem, word_set

_FUNCTION = word_set("""
    a about after again all also am an and any are as at be because been before being both but by can could did do does
    doing each either else etc for from get gets got had has have having he her here his how i if in into is it its just
    let like may me might more most much must my need needs no not now of on once one only or other our out over own per
    please quite rather really shall she should so some still such than that the their them then there these they this
    those to too up us very was we were what when where whether which while who whom why will with would you your
    s t d ll m re ve don doesn isn
""")

# Words that fit every brief, and so tell a reader nothing about this one.
_VAGUE = word_set("""
    acceptable acceptance accordingly anything appropriate appropriately asap background bad best better bit blah broken
    bug clean cleaner complete completely context correct correctly criteria criterion definition description desired
    detail done easier enough everyone everything expected fast faster feel figure fine finish fix goal good great
    handle happy hopefully implement important improve improvement intended issue job know later look lot make maybe n
    na necessary nice nicer none note nothing obvious ok okay overview perfect possible probably problem proper properly
    quickly ready reasonable resolve right satisfied say see seem simpler solve somehow someone something soon sort
    stuff success successfully summary sure task thank thing think title urgent user usual want way well whatever work
""")
_VAGUE_STEMS = frozenset(map(stem, _VAGUE))

_FOREIGN_FUNCTION = word_set("""
    der die das und ist nicht ein eine einen mit für wenn wird werden soll von zu den dem auf bei im
    le la les des une est et pour dans que qui pas sur avec du au ce il
    el los las una por para con del se y en lo cuando uma não com em os ao é
    di che non gli della nel è het een van niet voor bij wordt naar
    och att är på för som inte og er til ikke nie się na w z że jest aby ve bir için bu ile ja ei että
    yang dan untuk dengan ini của và là không khi
""")

# Chinese, Japanese and Thai put no space between words; two characters are about one word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|(?:[^\W{_UNSPACED}]|[\u0900-\u0dff])++")
_LAST_LATIN = "\u1eff"
_FIRST_NON_LATIN = "\u0370"


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def telling(text: str) -> set[str]:
    """The distinct stems that say something particular. Padding and repetition add none."""
    return {stem(word) for word in set(words(text)) - _FUNCTION if not _is_noise(word)} - _VAGUE_STEMS


def is_foreign(text: str) -> bool:
    """Whether more of the text's words mark another language than mark English."""
    found = words(text)
    english = sum(word in _FUNCTION for word in found)
    other = sum(word in _FOREIGN_FUNCTION or not _is_latin(word[0]) for word in found)
    return other >= 2 and other > english


def _is_latin(letter: str) -> bool:
    return letter < _FIRST_NON_LATIN or "\u1e00" <= letter <= _LAST_LATIN


def _is_noise(word: str) -> bool:
    return len(word) > 2 and not word.isdigit() and len(set(word)) == 1
