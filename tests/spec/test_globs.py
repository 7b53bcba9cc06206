from itertools import product

import pytest

from pipeline.spec.globs import has_wildcard, matches, matching, may_overlap

NAMES = ["Gene_1", "gene_10", "gene [a]", "gene a", "age"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        (" GENE_* ", ["Gene_1", "gene_10"]),
        ("gene_?", ["Gene_1"]),
        ("gene [a]*", ["gene [a]"]),
        ("*", NAMES),
        ("g.*", []),
    ],
)
def test_only_stars_and_question_marks_are_special(glob, expected):
    assert matching(glob, NAMES) == expected
    assert has_wildcard(glob)
    assert not any(map(has_wildcard, NAMES))


def test_globs_that_share_a_name_may_overlap():
    globs = [glob for glob in map("".join, product("ab*?", repeat=3)) if has_wildcard(glob)]
    names = ["".join(letters) for size in range(1, 5) for letters in product("ab", repeat=size)]
    matched = {glob: {name for name in names if matches(glob, name)} for glob in globs}
    assert all(may_overlap(a, b) for a, b in product(globs, globs) if matched[a] & matched[b])
    assert not may_overlap("a*", "b*")
