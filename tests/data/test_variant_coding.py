import pytest

from pipeline.api.check import check_file
from pipeline.errors import InputError
from tests.support import simulate, write_study

STUDY = {
    "data": {"path": "table.csv", "derive": {"top": "yo == 3"}},
    "predictors": {"a": "linear", "top": "linear"},
}
RESPONSE = {"column": "status", "type": "binary", "event": 1}


def check(folder, other, **variant):
    other.to_csv(folder / "other.csv", index=False)
    sensitivity = {"other": {"data": {"path": "other.csv"}} | variant}
    return check_file(write_study(folder, simulate(), RESPONSE, sensitivity=sensitivity, **STUDY))


@pytest.mark.parametrize(("column", "code"), [("status", 2), ("yo", 4)])
def test_a_variants_file_must_be_coded_as_the_studys(tmp_path, column, code):
    check(tmp_path, simulate(seed=1))
    with pytest.raises(InputError, match=f"other.csv, line .*, column '{column}': '{code}' is not"):
        check(tmp_path, simulate(seed=1).eval(f"{column} = {column} + 1"))


def test_a_variant_may_say_what_its_codes_mean(tmp_path):
    other = simulate(seed=1).eval("status = status + 1").eval("yo = yo + 1")
    data = {"path": "other.csv", "derive": {"top": "yo == 4"}}
    assert check(tmp_path, other, data=data, response={"event": 2}).data.rows_used == 300
