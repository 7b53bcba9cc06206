"""The encodings in which editors and spreadsheets save specs and tables."""

from charset_normalizer import from_bytes


def encoding_of(content: bytes) -> str | None:
    # A table of numbers looks like noise to the library, hence no threshold.
    found = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1e9, preemptive_behaviour=False)
    best = found.best()
    return None if best is None else best.encoding
