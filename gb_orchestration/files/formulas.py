"""Keeping text from becoming a formula in a spreadsheet, and getting the text back."""

import re

# Text that already starts with apostrophes gains one more, so that escaping can be undone exactly.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def _needs_escape(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    return "'" + text if _needs_escape(text) else text


def unescape_formula(text: str, *, own_file: bool) -> str:
    """Undo `escape_formula`. In a file saved elsewhere, a second apostrophe may close a quotation, so that is kept."""
    if text.startswith("'") and _needs_escape(text[1:]) and (own_file or text.count("'") == 1):
        return text[1:]
    return text
