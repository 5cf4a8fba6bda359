"""The brief check: can a seat that knows nothing but this row act on it?

Every rule is a pure function of the text. Each repeat in their patterns is bounded or can't be re-entered, so the
time stays linear whatever a brief holds.
"""

from workboard.core.brief.check import problems
from workboard.core.brief.references import cited_rows, named_files

__all__ = ["cited_rows", "named_files", "problems"]
