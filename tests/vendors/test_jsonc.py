import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workboard.vendors import jsonc

KEYS = st.sampled_from(["a", "b", "c", 'x"//'])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | st.sampled_from(["/* s */", "]", "é"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
TABLES = st.dictionaries(KEYS, VALUES, max_size=3)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(TABLES, TABLES, st.sampled_from(["\n", " // one, ]\n", " /* two */ "]))
@pytest.mark.slow
def test_any_file_can_be_made_to_hold_any_value(old, new, gap):
    text = json.dumps(old, indent=1).replace("\n", gap)
    assert jsonc.load(jsonc.rewrite(text, new), comments=True) == new


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '{"a":1.50,"list":[1]}',
        '// top\n{\n\t"a": "\\u00e9", // why\n\t"list": [\n\t\t1 // one\n\t] /* last */\n}\n// end',
        '{\r\n    "list": [] // none yet\r\n}\r\n',
    ],
)
def test_adding_and_then_removing_gives_the_same_bytes(text):
    old = jsonc.load(text, comments=True)
    grown = jsonc.rewrite(text, old | {"list": [*old.get("list", []), {"x": 1}], "new": {"y": [2]}})
    assert jsonc.rewrite(grown, old) == text
