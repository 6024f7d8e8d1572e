"""Tables with dates, markers of gaps, unknown labels and declared domains."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pcli
from pcli import Variable
from pcli.io.refilling import refilled
from pcli.io.surveying import Surveyor
from pcli.io.tables import Gaps, as_columns, csv_rows, read_rows
from pcli.leaves.domains import Domain

NAN = np.nan
DAY = Variable("day", domain=Domain(1, dates="%Y-%m-%d"))
PAY = Variable("pay", domain=Domain(0.25))
JOB = Variable("job", ("a", "b"))


def marker(name):
    return Variable(f"{name}_missing", ("no", "yes"), marks=name)


@pytest.fixture
def file(tmp_path):
    def write(text, name="t.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def survey(*tables, **options):
    """The variables, and the rows of each table."""
    surveyor = Surveyor(None, **options)
    blocks = [np.concatenate(list(surveyor.read([table]))) for table in tables]
    return surveyor.conclude(), *map(surveyor.recode, blocks)


def rows_of(table, variables, **options):
    return np.concatenate(list(read_rows(table, variables, **options)))


@pytest.mark.parametrize(
    ("cells", "pattern"),
    [
        (["2021-03-04", "1969-12-31"], "%Y-%m-%d"),
        (["20210304", "19691231"], "%Y%m%d"),
        (["2021-03-04 10:30", "2021-03-05"], "%Y-%m-%d %H:%M"),
        (["2021-03-04T10:30:00", "2021-03-04T10:30:00.250"], "%Y-%m-%dT%H:%M:%S.%3f"),
        (["2021-03-04T10:30:00+01:00", "2021-03-04T11:30:00+01:00"], "%Y-%m-%dT%H:%M:%S+01:00"),
        (["2021-03-04T10:30:00+01:00", "2021-07-04T10:30:00+02:00"], "%Y-%m-%dT%H:%M:%SZ"),
    ],
)
def test_dates_are_days_or_seconds(file, cells, pattern):
    path = file("t,k\n" + "".join(f"{cell},x\n" for cell in [*cells, "NA"]))
    variables, rows = survey(path, dates=["T"])
    assert variables[0] == Variable("t", domain=Domain(dates=pattern))
    seconds = np.array([pd.Timestamp(cell).timestamp() for cell in cells] + [NAN])
    assert_array_equal(rows[:, 0], seconds if "%H" in pattern else seconds / 86400)
    assert_array_equal(rows_of(path, variables), rows)


@pytest.mark.parametrize("as_parquet", [False, True])
def test_the_dates_of_a_frame_get_the_plainest_spelling(tmp_path, as_parquet):
    table = pd.DataFrame(
        {
            "day": pd.to_datetime(["1970-01-03", None]),
            "date": [date(1970, 1, 3), None],
            "time": pd.to_datetime(["1970-01-01 00:01:01", None]),
            "zoned": [datetime(1970, 1, 2, tzinfo=UTC), None],
            "number": [19700103, None],
        }
    )
    names = list(table)
    if as_parquet:
        pytest.importorskip("pyarrow")
        table.to_parquet(tmp_path / "t.parquet")
        table = tmp_path / "t.parquet"
    variables, rows = survey(table, dates=names)
    assert_array_equal(rows, [[2, 2, 61, 86400, 2], [NAN] * 5])
    assert_array_equal(rows_of(table, variables), rows)
    spelled = [column[0].replace("T", " ") for column in as_columns(variables, rows).values()]
    assert spelled == ["1970-01-03", "1970-01-03", "1970-01-01 00:01:01", "1970-01-02 00:00:00+00:00", "19700103"]


@pytest.mark.parametrize("cell", ["2021-02-30", "04/03/2021", "18000", "soon", "2021-03-04T10:00Z"])
def test_a_cell_that_is_no_date_is_named(file, cell):
    path = file(f"day,k\n2021-03-04 09:00,x\n{cell},x\n")
    with pytest.raises(pcli.BadInput, match=f"t.csv:3: column 'day': '{cell}'"):
        survey(path, dates=["day"])
    with pytest.raises(pcli.BadInput, match=f"t.csv:3: column 'day': '{cell}'"):
        rows_of(path, (DAY,))


def test_a_date_without_a_step_is_recorded_as_a_clock_shows_it():
    domain = Domain(dates="%Y-%m-%d %H:%M:%S.%3f+05:30")
    texts = ["2021-03-04 10:30:00.123+05:30", "1921-03-04 10:30:00.999+05:30"]
    values = np.array([domain.parse(text) for text in texts])
    assert_array_equal(domain.recorded(values), values)
    assert_array_equal(domain.recorded(values + 0.0007), values)
    assert_array_equal(Domain(dates="%Y-%m-%d").recorded(np.array([-0.5, 3.9, NAN, np.inf])), [-1, 3, NAN, np.inf])


def test_columns_with_gaps_get_markers(file):
    variables, rows = survey(file("pay,job,k\n1.5,a,x\n,b,x\n2.5,NA,x\n"), gaps=True)
    assert variables[3:] == (marker("pay"), marker("job"))
    assert_array_equal(rows[:, 3:], [[0, 0], [1, 0], [0, 1]])
    with pytest.raises(pcli.BadInput, match="needs the name 'pay_missing'"):
        survey(file("pay,Pay_missing\n1.5,a\n,b\n"), gaps=True, ignore=["Pay_missing"])


def test_a_row_of_only_gaps_counts_where_gaps_are_learned():
    from pcli.learning.data.spool import spooled

    with spooled(Surveyor(None, gaps=True), [[{"pay": [1.5, NAN, NAN]}]], 0) as (pages,):
        assert sorted(pages.page(0)[:, 1]) == [0, 1, 1]


def test_the_empty_rows_at_the_end_of_a_sheet_mark_nothing(file, monkeypatch):
    monkeypatch.setattr("pcli_formats.tables.delimited.BLOCK_CHARACTERS", 16)
    variables, rows = survey(file("pay,job\n1.5,a\n2.5,b\n" + ",\n" * 5), gaps=True)
    assert len(variables) == len(rows) == 2
    _, rows = survey(file("pay,job\n1.5,a\n" + ",\n" * 4 + "2.5,b\n,\n"), gaps=True)
    assert rows[:, 2].tolist() == [0, 1, 1, 1, 1, 0]


def test_a_model_decides_the_dates_and_the_markers(file):
    known = (marker("pay"), DAY, PAY)
    variables, rows = survey(file("day,pay\n1970-01-02,\n,1.5\n"), known=known, gaps=True)
    assert variables == known
    assert_array_equal(rows, [[1, 1, NAN], [0, NAN, 1.5]])
    with pytest.raises(pcli.BadInput, match="pay holds no dates"):
        survey(file("day,pay\n1970-01-02,1\n"), known=known, dates=["pay"])


def test_a_table_supplies_the_markers(file):
    variables = (PAY, JOB, marker("pay"), marker("job"))
    path = file("job,pay\na,\nc,-1\n,2\n")
    assert_array_equal(rows_of(path, variables, unknown="missing"), [[NAN, 0, 1, 0], [-1, NAN, 0, 0], [2, NAN, 0, 1]])
    assert_array_equal(rows_of(path, variables[2:]), [[1, 0], [0, 0], [0, 1]])
    assert_array_equal(rows_of(path, variables, gaps=Gaps(unread=["job"]))[:, 2:], [[1, NAN], [0, NAN], [0, NAN]])
    assert_array_equal(rows_of({"pay": [NAN]}, variables, gaps=Gaps(optional=True)), [[NAN, NAN, 1, NAN]])
    assert_array_equal(rows_of({"pay": [NAN], "pay_missing": ["no"]}, variables[::2]), [[NAN, 0]])
    assert_array_equal(rows_of(np.array([[NAN], [3]]), variables[::2]), [[NAN, 1], [3, 0]])


def test_unknown_labels_are_gaps_and_yet_not_missing(file):
    train = file("job,n,x\n" + "a,1,1.5\nb,2,2.5\n,2,2.5\n" * 2)
    valid = file("job,n,x\nc,3,7.5\nb,1,1.5\n", "valid.csv")
    variables, _, rows = survey(train, valid, unknown="missing", gaps=True)
    assert variables == (JOB, Variable("n", ("1", "2")), Variable("x"), marker("job"))
    assert_array_equal(rows, [[NAN, NAN, 7.5, 0], [1, 0, 1.5, 0]])
    variables, rows = survey(valid, known=(JOB,), unknown="missing")
    assert variables == (JOB,)
    assert_array_equal(rows, [[NAN], [1]])


def test_cells_must_agree_with_what_is_declared(file):
    path = file("n,day\n2,2021-03-04\n,\n5,2021-03-05\n")
    (n, _), _ = survey(path, declared={"n": Domain(1, 0, 5)})
    assert n == Variable("n", domain=Domain(1, 0, 5))
    with pytest.raises(pcli.BadInput, match=r"t\.csv:4: column 'n': '5' is no multiple of the --step 2"):
        survey(path, declared={"n": Domain(2)})
    with pytest.raises(pcli.BadInput, match=r"t\.csv:2: column 'n': '2' is outside the --bounds 3,inf"):
        survey(path, declared={"n": Domain(low=3)})
    until = Domain(high=datetime(2021, 3, 4, tzinfo=UTC).timestamp(), dates="%Y-%m-%dT%H:%M")
    with pytest.raises(pcli.BadInput, match=r"t\.csv:4: .* outside the --bounds -inf,2021-03-04"):
        survey(path, dates=["day"], declared={"day": until})
    (x,), _ = survey({"x": np.array([0.1, 0.3], np.float32)}, declared={"x": Domain(0.1, 0.1, 0.3)})
    assert x.domain.step == 0.1


def test_rows_are_written_as_their_columns_spell_them(file):
    variables = (DAY, PAY, JOB)
    rows = np.array([[1, 37, 0], [NAN, 0.25, NAN], [0.5, 0.3, 1]])
    text = csv_rows(variables, rows).decode()
    assert text == "1970-01-02,37,a\n,0.25,\n1970-01-01T12:00:00.000000,0.3,b\n"
    assert_array_equal(rows_of(file("day,pay,job\n" + text), variables), rows)
    assert_array_equal(rows_of(as_columns(variables, rows), variables), rows)
    assert csv_rows([PAY], np.array([[NAN]])) == b'""\n'


def test_filled_cells_follow_the_table(file):
    time = Variable("t", domain=Domain(0.5, dates="%Y-%m-%d %H:%M:%S.%1f"))
    path = file("t;pay\n;1,5\n1970-01-01 00:00:01;\n")
    filled = refilled(path, (time, PAY, marker("pay")), lambda rows: np.nan_to_num(rows, nan=2.5), None, "error")
    assert b"".join(filled) == b"t;pay\n1970-01-01 00:00:02.5;1,5\n1970-01-01 00:00:01;2,5\n"
