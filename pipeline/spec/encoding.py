"""The encodings in which editors and spreadsheets save specs and tables."""

import re
from contextlib import suppress

# Almost any bytes are valid Windows-1252, and the library judges only a few samples of them. Western text has
# neither a character of UTF-8 nor four accented letters in a row, as a Cyrillic or Greek word would seem to.
_NOT_WESTERN = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[\xc0-\xff]{4}")


def encoding_of(content: bytes) -> str | None:
    """None where it is unsure, as it is of other code pages and of text that mixes encodings."""
    # Valid UTF-8 needs no guess. The library ranks by likeness to prose, and takes some for Windows-1252.
    with suppress(UnicodeDecodeError):
        content.decode()
        return "utf_8"
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=["utf_16", "cp1252"]).best()
    return None if best is None or (best.encoding == "cp1252" and _NOT_WESTERN.search(content)) else best.encoding
