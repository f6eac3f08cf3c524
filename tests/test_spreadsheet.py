"""CSV files as spreadsheets save them."""

import pytest

from neuroevo import UsageError
from neuroevo.spreadsheet import read_rows


def values(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    rows = read_rows(tmp_path / "table.csv", ["name", "mean_score"])
    return [(row.cells["name"], row.number("mean_score")) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        'name,mean_score\n"a, b",1234.5\nc,-2.125',
        '\ufeffName , Mean Score,\r\n\r\n"a, b","1,234.5",\r\n,,\r\nc,-2.125\r\n',
        "sep=;\nMy runs;\n\nNAME;MEAN_SCORE\na, b;1.234,5\nc;-2,125",
        "mean_score\tnotes\tname\r1\u202f234,5\t\ta,\xa0b\r−2,125\t?\tc",
        'name,mean_score,notes\n"a, b","1234,5"\nc,"-2,125"',
        ";name;mean_score\n0;a, b;1'234.5\n1;c;-2.125E+00",
    ],
)
def test_each_way_of_saving_reads_the_same(tmp_path, text):
    assert values(tmp_path, text) == [("a, b", 1234.5), ("c", -2.125)]


def test_the_other_numbers_show_whether_a_mark_is_for_decimals_or_thousands(tmp_path):
    assert values(tmp_path, "name;mean_score\na;1.500\nb;1.000.000")[0] == ("a", 1500)
    assert values(tmp_path, "name;mean_score\na;1.500\nb;0.125")[0] == ("a", 1.5)
    assert values(tmp_path, "name,mean_score\na,1.500")[0] == ("a", 1.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named name"),
        ("name;score\na;1", "no column named mean_score"),
        ("name,mean_score,Name\na,1,b", "line 1: two columns are named name"),
        ("name,mean_score\n\na,1,5", "line 3: there are 3 cells"),
        ('name,mean_score\n"a,1', "line 2: unexpected end"),
        ("name;mean_score\na;1,500", "line 2: mean_score is '1,500', and the file does not show"),
        ("name;mean_score\na;1,5\nb;2,5\nc;3.5", "line 4: .* not '3.5' .this file's decimal mark is ','"),
        ("name,mean_score\na,1_0", "line 2: mean_score must be a number, not '1_0'$"),
        ("name,mean_score\na,.", "not '.'"),
        ("name,mean_score\na,1".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        values(tmp_path, text)
