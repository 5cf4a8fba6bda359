"""Does a brief say how to tell that the work is done?"""

import re

from workboard.core.brief.prose import CODE_BLOCK, LIST_MARK, sentences, without_blocks
from workboard.core.brief.vocabulary import is_foreign, telling
from workboard.core.rows import Kind

# In a language whose wording the rules below don't know, a brief of this size gets the benefit of the doubt.
_FOREIGN_WORDS = 10

_CRITERIA = r"""
    acceptance(?:\ (?:criteri\w+|tests?|checks?))? | definition\ of\ done | (?:success|exit|completion|done)\ criteria
  | (?:expected|desired|wanted)(?:\ (?:behaviou?r|results?|output|outcome|state))? | deliverables? | outcome | criteria
  | verification | validation | test\ plan | testing | tests? | how\ to\ (?:test|verify|check|tell)[\w\ ']{0,30}
  | when\ (?:is\ (?:it|this)|it\ is|it's)\ (?:done|finished|complete)\?? | end\ state | finish\ line
  | done(?:\ when|\ if|\ means)? | success | verify | check | proof | evidence | requirements | a/?c | dod
"""
_CRITERIA_HEADING = re.compile(rf"[\W\d_]{{0,12}}(?:{_CRITERIA})[\s*_]{{0,4}}(?:[:=(—–]|-\s|$)(.*)", re.I | re.X)
_HEADING = re.compile(r"(#{1,6})\s")
_CHECKBOX = re.compile(rf"\s*+(?:{LIST_MARK}\s*+)?(?:\[[ xX]?\]|[☐☑✅])\s*+(?:#\d+)?(.*)")
_NUMBERING = re.compile(rf"^\s*{LIST_MARK}?(?: ?\[.\](?: #\d+)?)?(?:\s*(?:criteri\w+|item|step) \d+$)?", re.I)

# What follows one of these in its sentence is the test of the work.
_ANNOUNCES = re.compile(
    r"""\b(?:
      (?:done|finished|completed?|fixed|resolved|ready|accepted|closed?|successful|succeeded|stop|over|it\ works)
        (?:\ (?:it|this|here|only))?,?\ (?:when|once|if|after|as\ soon\ as|means|looks\ like|is\ when)
    | success\ (?:is|means|looks\ like) | (?:you|we)(?:'ll|\ will|\ can)?\ (?:know|tell)\ [\w\ ']{0,30}(?:when|if|by)
    | (?:acceptance|criteri\w+|expected(?:\ \w{1,12})?|done|dod|deliverables?|success|tests?|check|proof|verification
        |validation|outcome|end\ (?:state|result)|finish\ line)(?:\ ?[:=]|\ [-–—](?=\ ))
    | (?:when|once)\ (?:(?:it\ is|it's|this\ is|you\ are|you're)\ )?(?:done|finished|complete),
    | acceptance\ (?:is|criteria\ are) | the\ (?:deliverable|end\ result|proof)\ is
    | verif(?:y|ied) | confirm(?:ed)? | (?:check|test|prove|validate)(?:\ it|\ this)?\ (?:that|by|with)
    | to\ (?:check|test)(?:\ it|\ this)?[,:] | make\ sure | ensure | assert | expect | afterwards?
    | (?:add|write|include|with)\ (?:an?\ )?(?:\w{1,15}\ )?tests?\ (?:that|which|for|covering|showing|proving)
    | (?<!\bwe\ )(?<!\bi\ )(?<!\byou\ )(?<!one\ )(?<!body\ )(?<!maybe\ )
        (?:should|must|shall|ought\ to|(?:has|have|needs?)\ to(?=\ (?:pass|return|print|show|exit|stay|match)))
        (?!\ (?:we|i|probably|maybe|really|be\ (?:easy|quick|simple|straightforward|annoying))\b)
        (?!\ (?:(?:not\ |only\ )?take\ (?:long|an?\ (?:hour|day|while))|feel|be\ (?:done|finished|ready)\ by)\b)
        (?!\ be\ (?:refactored|rewritten|looked\ (?:at|into)|investigated|addressed|revisited|cleaned\ up\.))
    | you\ should\ (?=see|get|be\ able)
    | fertig,?\ wenn | erledigt,?\ wenn | (?:terminé|fini|fait)e?\ (?:quand|lorsque)
    | (?:hecho|listo|terminado|pronto|concluído|feito|fatto|finito)\ (?:cuando|quando) | klaar\ (?:als|wanneer)
    | готово,?\ (?:когда|если|коли)
    )(?!\w) | 完成标准 | 验收标准 | 完了条件 | 완료\ 조건""",
    re.I | re.X,
)

# Results that can be observed, whatever sentence they stand in.
_OBSERVABLE = re.compile(
    r"""(?:\b(?:tests?|suite|ci|build|checks?|lint\w{0,3}|pytest|mypy)\b|`)[^.;\n]{0,40}?
        (?<!\bnot\ )(?<!n't\ )(?<!longer\ )(?<!used\ to\ )
        \b(?:pass(?:es|ing)?|green|succeeds?|exits?\ (?:with\ )?(?:code\ )?(?:0|zero)|(?:finds|prints|reports)\ no\w*)\b
        (?!\ (?:the|an?|it|to|locally\ but)\b)
    | \b(?:so(?:\ that)?|until|such\ that|after\ (?:the|this)\ (?:change|fix))\b[^.;\n]{1,80}?
        \b(?:returns?|prints?|shows?|exits?|pass(?:es)?|responds?|lists?|appears?|no\ longer|exists?|succeeds?|gets?)\b
    | \b(?:make|have|change)\b[^.;\n]{1,60}?\b(?:return|print|exit|respond\ with|answer)\ (?:with\ )?[\d`"']
    | \b(?:to|target|goal|get|bring|keep)\b[^.;\n]{0,50}?\b(?:under|below|at\ least|at\ most|less\ than|above)\ \d
    | \b(?:cover(?:ed)?|prove[dn]?|guard(?:ed)?)\ (?:\w{1,10}\ )?(?:with|by)\ (?:an?\ )?(?:\w{1,15}\ )?tests?\b
    | \band\ (?:add|write)\ (?:an?\ )?(?:\w{1,15}\ )?tests?\b | \b\d+\ (?:\w{1,12}\ )?(?:runs|times)\ in\ a\ row\b
    | \b(?:add|create|write|build|expose)\b[^;\n]{1,80}?\b(?:that|which)\ (?:returns|prints|exits|responds)\ (?:with\ )?
        [\d`"']
    | \btests?\b[^;\n]{0,60}?\bcovers?\b | \b(?:lint\w{0,3}|mypy|ruff|tsc|clippy)\ (?:is|stays|runs)\ clean\b
    | \brun\b[^;\n]{1,80}?\bto\ (?:check|verify|confirm|test)\b | \bno\ [^.;\n]{1,60}?\ (?:remains?|(?:is|are)\ left)\b
    | \bneeds?\ [^.;\n]{1,60}?\ to\ (?:pass|match|return|print|show)\b | \b(?:e\.g\.|example)[^\n]{1,80}?\ (?:==|->|→)
    | (?:^|\.\ )(?:click|runn|call|open|visit|press|submitt)ing\ [^.;\n]{1,60}?
        \b(?:downloads|shows|opens|prints|lists|saves|creates)\ (?!nothing|no\b|an\ error)
    | \bgiven\b[^.]{1,200}?\bwhen\b[^.]{1,200}?\bthen\b""",
    re.I | re.X,
)

# A terse brief orders a change and then states its result as a fact: "Drop the flag. `rg flag` finds nothing."
# "Fix" is no such order, since the fact that follows it is the fault.
_ORDERS = re.compile(
    r"""(?:add|remove|delete|drop|create|write|document|rename|replace|move|switch|bump|upgrade|install|sudo|set|make
        |change|(?:rate.)?limit|enable|disable)\b""",
    re.I | re.X,
)
_STATES_RESULT = re.compile(
    r"""(?:`[^`\n]{1,200}`|(?-i:[A-Z]{3,12})(?:\ /\S{0,80})?)\ (?:returns|prints|shows|lists|finds|gives|works)\b
    | (?:every|each)\ [^\n]{1,80}?\ (?:has|is|gets|parses|appears)\b
    | [^\n]{1,80}?\ (?:gets|returns)\ (?:an?\ )?[234]\d\d\b | (?:goal|result):""",
    re.I | re.X,
)
_STATES_FAULT = re.compile(r"\b(?:now|today|currently|moment|present|still|but|instead|wrong\w*|errors?|only)\b", re.I)

# Work that changes no code is done when its findings are handed in.
_HANDS_IN = re.compile(
    r"""\b(?:report|write(?:\ up|\ down)?|summari[sz]e|recommend|post|record|list|produce|deliver|answer|reply|note
        |give|leave|approve|document
        |name|say(?=\ (?:whether|if|which|what|why)))\b(?=\ \w)
    | \b(?:recommendation|verdict|write-up|findings)\b""",
    re.I | re.X,
)


def says_when_done(body: str, title: str, kind: Kind) -> bool:
    text = without_blocks(body)
    lines = text.split("\n")
    if _has_criteria_section(lines, title) or any(_is_checkable_item(line) for line in lines):
        return True
    # A sentence may be wrapped, and a list may finish one that ends in a colon.
    flowing = re.sub(rf"(?<=[^\n])\n(?![\n#])|(?<=:)\n\n(?={LIST_MARK}|{CODE_BLOCK})", " ", text)
    said = sentences(flowing)
    if any(map(_announces_a_test, said)) or _OBSERVABLE.search(flowing) or _orders_then_states_result(said):
        return True
    if kind in (Kind.RESEARCH, Kind.REVIEW) and _HANDS_IN.search(text):
        return True
    return is_foreign(text) and len(telling(text)) >= _FOREIGN_WORDS


def _has_criteria_section(lines: list[str], title: str) -> bool:
    """Whether a label such as "Acceptance" has something under it, other than the title again."""
    depth = 0
    for line in lines:
        heading = _HEADING.match(line)
        if label := _CRITERIA_HEADING.fullmatch(line.strip()):
            depth = len(heading[1]) if heading else 6
            line = label[1]
        elif heading:
            depth = depth if len(heading[1]) > depth else 0
            continue
        if depth and _is_particular(line) and line.strip(" -*.").casefold() != title.casefold():
            return True
    return False


def _is_checkable_item(line: str) -> bool:
    item = _CHECKBOX.match(line)
    return item is not None and _is_particular(item[1])


def _announces_a_test(sentence: str) -> bool:
    found = _ANNOUNCES.search(sentence)
    return found is not None and _is_particular(sentence[found.end() :])


def _orders_then_states_result(said: list[str]) -> bool:
    later = said[1:] if said and _ORDERS.match(said[0]) else []
    return any(_STATES_RESULT.match(sentence) and not _STATES_FAULT.search(sentence) for sentence in later)


def _is_particular(text: str) -> bool:
    """False of "it works", "everything is fine" and a bare list number."""
    return CODE_BLOCK in text or bool(telling(_NUMBERING.sub("", text)))
