"""The encodings in which editors and spreadsheets save specs and tables."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(content: bytes) -> str | None:
    if content.isascii():
        return _ENCODINGS[0]
    from charset_normalizer import from_bytes

    # The library ranks by likeness to prose, which a table lacks: it would take "≥5" in UTF-8 for Windows-1252.
    fitting = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    return min((match.encoding for match in fitting), key=_ENCODINGS.index, default=None)
