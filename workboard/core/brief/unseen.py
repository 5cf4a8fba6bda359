"""Find where a brief leans on something that its reader never saw."""

import re

from workboard.core.brief.prose import CODE_BLOCK, LIST_MARK, own_words, sentences
from workboard.core.brief.vocabulary import telling

# With fewer telling words before it, and no list or code, "above" can't be pointing into the brief.
_WORDS_ABOVE = 12

_TALK = r"(?:conversation|chat|call|discussion|meeting|talk|stand-?up|huddle|sync|thread|dm|e-?mail|message)"
_SAID = r"""(?:discussed|talked\ (?:about|through|over)|spoke\ (?:about|of)|chatted\ about|went\ over|mentioned|said
    |agreed(?:\ (?:on|upon|to))?|decided\ on|settled\ on|suggested|proposed|described|explained|showed|told|sent|pasted
    |asked\ for|sketched|outlined)"""
_THEN = r"""(?:earlier|previously|yesterday|this\ morning|last\ (?:time|week|night)|offline|the\ other\ day
    |on\ (?:monday|tuesday|wednesday|thursday|friday|slack|discord|teams|zoom)|in\ (?:slack|chat|person))"""

_CONVERSATION = re.compile(
    rf"""\b(?:
      (?:as|like)\ (?:(?:was|previously|already|just)\ )?(?:discussed|agreed(?!\ by\ the)|promised|talked\ about)
    | what\ was\ (?:discussed|agreed|said|decided) | like\ before(?=\ ?[.,;)]|$)
    | the\ way\ \w{{1,20}}\ (?:suggested|proposed|showed) | the\ plan\ we\ (?:made|came\ up\ with)
    | (?:as|like)\ (?:we|i|you)(?:'ve|\ have|\ had)?\ (?:(?:just|already|previously)\ )?(?:{_SAID}|decided|planned)
    | (?:we|i|you)(?:'ve|\ have|\ had)?\ (?:(?:just|already)\ )?
        (?:discussed|talked\ about|spoke\ about|chatted\ about|went\ over|(?:told|showed|sent|gave)\ (?:you|me))
    | (?:what|the\ [\w-]{{1,20}}(?:\ [\w-]{{1,20}}){{0,2}})\ (?:we|i|you)\ (?:just\ )?{_SAID}
    | (?:{_SAID}|decided)\ (?:{_THEN}|(?:in|on|at|during)\ (?:the|our|today's|yesterday's)\ {_TALK})
    | (?!(?:in|of|on)\ our\ (?:chat|sync|e-?mail|message)\b)  # as often a part of the product
        (?:per|from|in|see|following|after|on|during|of)\ (?:our|my\ (?:last|earlier|previous)|yesterday's|today's)
        \ (?:(?:last|earlier|previous|recent)\ )?{_TALK}
        (?=\ ?[.,;:)]|$|\ (?:with|about|on|for|and|to|in|we|i|you|please|the|{_THEN})\b)
    | (?:per|from)\ the\ (?:call|meeting|chat|conversation|discussion)\ (?:with|{_THEN})
    | (?:what|as|like)\ \w{{2,20}}\ (?:said|mentioned|suggested)\ (?:in|at|on|during)\ (?:the\ )?{_TALK}
    | from\ (?:earlier|yesterday|last\ time)(?=\ ?[.,;)]|$|\ (?:for|to|in|and|today)\b)
    | (?:do|apply|use|make)\ (?:it\ )?the\ same\ (?:\w{{1,15}}\ )?as\ (?:before|earlier)
    | (?:per|see|from)\ (?:the\ )?(?:earlier|previous|last|slack|discord)\ (?:conversation|chat|discussion|thread)
    | (?:see|per)\ (?:the\ )?(?:slack|chat|conversation|discussion|thread|previous\ message)(?=\ ?[.,;)]|\ for\b|$)
    | (?:same\ (?:\w{{1,15}}\ )?as|like)\ (?:last\ time|yesterday)
    | the\ (?:thing|stuff|one|bug|issue|idea|plan)\ from\ (?:before|{_THEN}|the\ {_TALK})
    | you\ know\ (?:what|the\ one|which|the\ drill) | where\ (?:we|you|i)\ left\ off
    | wie\ besprochen | comme\ (?:convenu|discuté) | como\ (?:hablamos|acordamos|discutimos|combinado|conversamos)
    | come\ (?:discusso|concordato) | zoals\ besproken | как\ (?:мы\ )?(?:обсуждали|договаривались|договорились)
    )\b | 如前所述 | 之前讨论 | 刚才说的 | 先ほど話した | 話した通り""",
    re.I | re.X,
)

# "As discussed in docs/plan.md" sends the reader somewhere that can be read.
_SOURCE = re.compile(
    r"""\ (?:below|here)\b | \ (?:in|on|at|under)\ (?:the\ )?
    (?:https?://|`|"|\[|\#\d|(?:row|issue|pr|rfc|adr|section)\b|[\w-]{1,60}[./]\w|[a-z]{1,12}-\d|readme)""",
    re.I | re.X,
)

_ABOVE = re.compile(
    r"""\b(?:
      (?:see|as|per|(?:as\ )?(?:described|mentioned|noted|outlined|shown|stated|explained|listed))\ (?:the\ )?above
    | (?:my|the)\ (?:notes?|messages?|comments?)\ above | the\ above(?:\ (?P<after>\w{1,30}))?
    | the\ (?P<before>\w{1,30})\ above(?=\ ?[.,;:)]|$|\ (?:and|to|in|for|is|are)\b)
    | as\ (?:mentioned|noted|described|stated)(?:\ before|(?=[,.])) | aforementioned | siehe\ oben | см\.\ выше
    )(?!\w)(?!\ (?:\d|(?:the|an?)\ ))""",
    re.I | re.X,
)
_LISTED = re.compile(rf"{LIST_MARK}(?:\s|$)|[>|{CODE_BLOCK}]")


def unseen_reference(body: str) -> str | None:
    """The first phrase that points outside the brief, at nothing that can be looked up."""
    said: set[str] = set()
    shown = False
    for sentence in sentences(own_words(body)):
        for found in _CONVERSATION.finditer(sentence):
            if not _SOURCE.match(sentence, found.end()):
                return found[0]
        if not shown and len(said) < _WORDS_ABOVE:
            above = _ABOVE.search(sentence)
            if above and said.isdisjoint(telling(above["before"] or above["after"] or "")):
                return above[0]
            said |= telling(sentence)
            shown = _LISTED.match(sentence) is not None
    return None
