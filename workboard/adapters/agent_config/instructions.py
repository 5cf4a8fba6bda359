"""A marked block in the Markdown file that an agent reads at the start of every conversation."""

BEGIN = "<!-- workboard: begin -->"
END = "<!-- workboard: end -->"


def with_block(text: str, block: str) -> str:
    newline = _newline(text)
    marked = f"{BEGIN}\n{block.strip()}\n{END}".replace("\n", newline)
    if around := _around_block(text):
        return marked.join(around)
    return (text and text + newline) + marked + newline


def without_block(text: str) -> str:
    if not (around := _around_block(text)):
        return text
    newline = _newline(text)
    before, after = around[0], around[1].removeprefix(newline)
    # Take back the newline that set the block apart, unless the user's lines would then run together.
    return (before if after and not before.endswith(2 * newline) else before.removesuffix(newline)) + after


def _around_block(text: str) -> tuple[str, str] | None:
    if BEGIN not in text and END not in text:
        return None
    if text.count(BEGIN) != 1 or text.count(END) != 1 or text.index(END) < text.index(BEGIN):
        raise ValueError(f"it must have one `{BEGIN}` and then one `{END}`, or neither")
    return text.partition(BEGIN)[0], text.partition(END)[2]


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
