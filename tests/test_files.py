"""Files as people save them give the clean table, or an error that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import os
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from riata.tables.files import delimited, read_table
from riata.tables.names import resolve_name

SHARED = Path(os.environ.get("RIATA_SHARED", Path(__file__).parents[2] / "shared")) / "data"
CLEAN = """\
town,price,rooms,sold
Zürich,1234.5,3,2024-01-15
None,99.125,,2024-02-03
São Paulo,-15000,5,2023-12-01
"""
EXPECTED = {
    "town": ["Zürich", "None", "São Paulo"],
    "price": [1234.5, 99.125, -15000.0],
    "rooms": [3, None, 5],
    "sold": [date(2024, 1, 15), date(2024, 2, 3), date(2023, 12, 1)],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(data), **options)


def columns(table):
    return table.frame.to_dict(as_series=False)


def one_column(values, separator=",", **options):
    lines = [f'{i % 2}{separator}"{value}"\n' for i, value in enumerate(values)]
    return read(f"k{separator}x\n" + "".join(lines), **options).frame["x"]


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


ROWS = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]
SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("15000", "15.000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234").replace("15000", "15 000"),
    "accounting": CLEAN.replace("1234.5", '"$1,234.50"').replace("-15000", '"($15,000)"'),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "no-break spaces": CLEAN.replace("São ", "São\xa0"),
    "titles": "Sales, by town\nExported,2024-05-01\n,,,\n\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "row labels": pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False).to_csv(),
    "separator after rows": CLEAN.replace("\n", ",\n").replace("sold,", "sold"),
    "totals and notes": CLEAN + "Total,-13666.375,8,\n\nProvisional\nSource: registry, 2024\n",
    "padding": CLEAN.replace(",", " , "),
    "space before quote": CLEAN.replace(",3,", ', "3",'),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    **{f"gap {gap}": CLEAN.replace(",,", f",{gap},") for gap in ("NA", "#N/A", "NaN", "?", "None")},
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(sales=CLEAN),
    "parquet": parquet(pl.DataFrame(EXPECTED)),
    "parquet of text": parquet(pl.read_csv(CLEAN.encode(), infer_schema=False)),
    "excel": workbook(sales=ROWS, blank=[]),
    "excel with numbers as text": workbook(
        sales=[ROWS[0], ["Zürich", "1.234,5", *ROWS[1][2:]], *ROWS[2:]]
    ),
    "excel with titles": workbook(sales=[["Sales"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("kind", SAME_TABLE)
@pytest.mark.parametrize("target", [[], [" PRICE"]])
def test_same_table_however_it_was_saved(kind, target):
    table = read(SAME_TABLE[kind], target=target)
    assert columns(table) == EXPECTED
    assert table.frame.dtypes == [pl.Enum(sorted(EXPECTED["town"])), pl.Float64, pl.Int64, pl.Date]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (CLEAN, {"target": ["prise"]}, "no column 'prise'. Did you mean 'price'"),
        (CLEAN, {"drop": ["zzz"]}, "The columns are 'town', 'price'"),
        (CLEAN.replace("99.125", "ask"), {}, "line 3, column 'price' has 'ask' among numbers"),
        (CLEAN.replace("sold\n", "sold\n,EUR,,\n"), {}, "line 2.*If this line holds units"),
        (CLEAN.replace("99.125", "inf"), {}, "line 3, column 'price' has 'inf'"),
        (CLEAN.replace("99.125", "99%"), {}, "line 3, column 'price' has '99%'"),
        (CLEAN.replace("99.125", '"9,5"').replace("-15000", "0.5"), {}, "line 3.*'9,5'.*--decimal"),
        (CLEAN, {"number_columns": ["town"]}, "line 2, column 'town' has 'Zürich'"),
        ("a;b\nx;5\ny;1.234\n", {}, "line 3, column 'b' has '1.234'.*--decimal"),
        ("a\tb\nx\t5\ny\t1,234\n", {}, "line 3, column 'b' has '1,234'.*--decimal"),
        (CLEAN.replace("None", "Paris, TX"), {}, "Line 3 has 5 fields.*quotes"),
        (CLEAN.replace("None", '"None'), {}, "Line 3 seems to open a quote"),
        (CLEAN.replace("None", '"None').replace("São", '"São'), {}, "Line 3 seems to open"),
        (CLEAN[:-17], {}, "line 4.*cut off"),
        ("1.5,2,x\n3,4,y\n", {}, "Line 1 holds numbers.*--header 0"),
        ("y,x,y\n1,2,3\n", {"target": ["y"]}, "Two columns are named 'y'"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not all utf-8.*--encoding"),
        (CLEAN, {"encoding": "klingon"}, "unknown"),
        (CLEAN, {"separator": "::"}, "one character"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "ended before"),
        (zipped(a=CLEAN, b=CLEAN), {}, "holds 'a', 'b'"),
        (SAME_TABLE["parquet"][:-20], {}, "not valid Parquet"),
        (parquet(pl.DataFrame({"a": [[1], [2]]})), {}, "Column 'a' holds List.*--drop"),
        (workbook(one=ROWS, two=ROWS), {}, "sheets 'one', 'two'.*--sheet"),
        (workbook(sales=ROWS), {"sheet": "sale"}, "no sheet 'sale'. Did you mean 'sales'"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "damaged"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_errors_name_the_cause(content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["1.234", "5"], {"separator": ";", "decimal": ","}, [1234, 5]),
        (["1.234", "5"], {"separator": ";", "decimal": "."}, [1.234, 5]),
        (["1,234", "12,34,567"], {}, [1234, 1234567]),
        (["7%", "12.5 %"], {}, [0.07, 0.125]),
        (["3 kg", "4.5kg"], {}, [3, 4.5]),
        (["\u22121", "2-", "1e3"], {}, [-1, -2, 1000]),
        (["1", "-999", "ask"], {"missing_values": ["-999", "ask"]}, [1, None, None]),
        (["TRUE", "false", "NA"], {}, [True, False, None]),
        (["None", "-", "NA", "x"], {}, ["None", "-", None, "x"]),
        (["1 Story", "2 Story", "Split"], {}, ["1 Story", "2 Story", "Split"]),
        (["1st", "2nd", "other"], {}, ["1st", "2nd", "other"]),
        (["020", "120"], {}, ["020", "120"]),
        (["020", "120"], {"target": ["x"]}, [20, 120]),
        (["020", "120"], {"number_columns": ["x"]}, [20, 120]),
        (["9007199254740993", "1"], {}, ["9007199254740993", "1"]),
        (["1", "01", "1.0", "true"], {"text_columns": ["X"]}, ["1", "01", "1.0", "true"]),
    ],
)
def test_column_types(values, options, expected):
    assert one_column(values, **options).to_list() == expected


def test_numbers_outnumbered_by_one_word_are_not_categories():
    with pytest.raises(ValueError, match="line 2, column 'x' has 'unknown'"):
        one_column(["unknown"] * 50 + list(range(20)))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2/3/2024", "31/01/2024"], [date(2024, 3, 2), date(2024, 1, 31)]),
        (["2/3/59", "1/31/24"], [date(1959, 2, 3), date(2024, 1, 31)]),
        (["02.03.2024", "1.4.2024"], [date(2024, 3, 2), date(2024, 4, 1)]),
        (["2 Mar 2024", "April 1, 2024"], [date(2024, 3, 2), date(2024, 4, 1)]),
        (["2024-03", "1959M01", "Feb-24"], [date(2024, 3, 1), date(1959, 1, 1), date(2024, 2, 1)]),
        (["2024Q2", "Q4 2023"], [date(2024, 4, 1), date(2023, 10, 1)]),
        (
            ["2024-03-02T01:30:00+02:00", "1/31/2024 12:05 AM"],
            [datetime(2024, 3, 1, 23, 30), datetime(2024, 1, 31, 0, 5)],
        ),
    ],
)
def test_dates(values, expected):
    assert one_column(values, wanted=["x"]).to_list() == expected


def test_doubtful_dates_matter_only_if_wanted():
    text = "k,day\na,01/01/2024\nb,01/02/2024\n"
    unused = read(text)
    assert unused.names == ["k"]
    assert "'day'" in unused.notices[0]
    with pytest.raises(ValueError, match=r"line 3, column 'day' has '01/02/2024'.*--date-order"):
        read(text, wanted=["day"])
    assert columns(read(text, date_order="dmy"))["day"][1] == date(2024, 2, 1)
    with pytest.raises(ValueError, match="line 6, column 'x' has '2023-02-30' among dates"):
        one_column([f"2023-02-{day}" for day in (11, 12, 13, 14, 30)], wanted=["x"])


def test_faults_in_unused_columns_do_not_stop_the_read():
    text = CLEAN.replace("99.125", "ask")
    assert read(text, drop=["Price"]).names == ["town", "rooms", "sold"]
    assert read(text, wanted=["sold", "town"], only_wanted=True).names == ["town", "sold"]


def test_rows_know_their_lines():
    table = read('Title\n\na,b,c\n1,"two\nlines",3\n\n4,5" pipe\n7,x,9\nTotal,,12\n')
    assert table.rows.tolist() == [4, 7, 8]
    assert columns(table) == {
        "a": [1, 4, 7],
        "b": ["two\nlines", '5" pipe', "x"],
        "c": [3, None, 9],
    }
    for notice, line in zip(table.notices, (3, 6, 9, 7), strict=True):
        assert f"line {line}" in notice


def test_values_that_differ_only_in_case_get_a_notice():
    table = read("gene,town\nAa,Ames\naa,Boone\n")
    assert table.frame["gene"].to_list() == ["Aa", "aa"]
    assert table.notices == ["Kept apart values that differ only in case, in 'gene'."]


def test_sums_without_a_label_are_not_data():
    text = "k,a,b\nx,2,0.1\ny,5,0.2\nz,7,0.4\n"
    table = read(text + ",14,0.7\n")
    assert columns(table) == columns(read(text))
    assert "line 5" in table.notices[0]
    assert len(read(text + "w,14,0.5\n").rows) == 4


def test_header_and_footer():
    assert columns(read("1,2\n3,4\n", header=0)) == {"column_1": [1, 3], "column_2": [2, 4]}
    assert columns(read("a,b\nc,d\n1,2\n3,4\n", header=2, footer=1)) == {"c": [1], "d": [2]}
    assert len(read("firm,x\nShell,1\nTotal,2\n", footer=0).rows) == 2
    assert len(read("sex,x\nTotal,1\nMale,2\nTotal,3\n").rows) == 3
    assert len(read("day,x\n2024-01-01,1\n2024-01-02,\n").rows) == 2
    assert read("x,x,x_2\n1,2,3\n").names == ["x", "x_3", "x_2"]


@pytest.mark.parametrize("seed", range(4))
def test_block_boundaries_change_nothing(monkeypatch, seed):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 1)
    rng = np.random.default_rng(seed)
    n = 2000
    notes = rng.choice(["plain", "a, b", 'say "x"', "two\nlines"], n, p=[0.7, 0.1, 0.198, 0.002])
    notes[: 300 * seed] = "many\n" * 20 + "lines"
    x = rng.normal(size=n)
    codes = [str(i) for i in range(n - 1)] + ["007"]
    file = io.StringIO()
    csv.writer(file).writerows([("x", "note", "code"), *zip(x, notes, codes, strict=True)])
    table = read(file.getvalue() + "Total,,\n")
    assert columns(table) == {"x": x.tolist(), "note": notes.tolist(), "code": codes}
    heights = [1 + note.count("\n") for note in notes]
    assert table.rows.tolist() == np.cumsum([2, *heights[:-1]]).tolist()


@pytest.mark.parametrize("separator", [",", " "])
def test_text_that_polars_splits_is_split_as_by_the_csv_module(separator):
    usual = ["a", "1", '"x"', '"x\ny"', '"a""b"', f'"a{separator}b\n\nc"', '"p""\n""q"']
    cells, rng, taken = (
        [*usual * 3, '5"', 'a"b"', '"a"b', '"', '"\n"x'],
        np.random.default_rng(0),
        0,
    )
    for _ in range(150):
        text = "".join(separator.join(row) + "\n" for row in rng.choice(cells, (3, 2)))
        if block := delimited.split_regular(text, separator, 2, 5, set()):
            rows = zip(block.lines.tolist(), map(list, block.cells.rows()), strict=True)
            assert list(rows) == list(delimited._rows(io.StringIO(text), separator, 5))
            taken += len(block.lines) < text.count("\n")
    assert taken > 20


def test_an_exponent_shows_the_decimal_mark():
    assert one_column(["1.714E+02", "1.250E-01"], "\t").to_list() == [171.4, 0.125]
    assert one_column(["1,714E+02", "1,250E-01"], "\t").to_list() == [171.4, 0.125]


def test_encoding_that_shows_late():
    text = "town,x\n" + "London,1\n" * 20_000 + "Málaga,2\n"
    assert read(text.encode("cp1252")).frame["town"][-1] == "Málaga"


def test_encoding_that_shows_too_late(monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_SIZE", 20)
    assert columns(read(CLEAN)) == EXPECTED
    with pytest.raises(ValueError, match="--encoding, such as cp1252"):
        read(CLEAN.encode("cp1252"))


@pytest.mark.parametrize("kind", ["gzip", "zip", "excel"])
def test_unpacked_size_is_limited(kind, tmp_path, monkeypatch):
    (tmp_path / "packed").write_bytes(SAME_TABLE[kind])
    monkeypatch.setattr("riata.tables.files.read.MAX_UNPACKED", 100)
    with pytest.raises(ValueError, match="the limit for packed"):
        read_table(tmp_path / "packed")


def test_paths_and_standard_input(tmp_path, monkeypatch):
    path = tmp_path / "sales [1].csv"
    path.write_bytes(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME_TABLE["gzip"])))
    assert columns(read_table(path)) == columns(read_table("-")) == EXPECTED
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


def test_excel_keeps_digits_and_finds_the_sheet():
    book = workbook(about=[["Read me"]], data=[[], ["x", "k"], [1 / 3, 1], [1e-15, "01"]])
    table = read(book, target=["x"], text_columns=["k"])
    assert columns(table) == {"x": [1 / 3, 1e-15], "k": ["1", "01"]}
    assert (table.row_word, table.rows.tolist()) == ("row", [3, 4])


def test_excel_cell_that_spans_rows():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, ["x", 1, 2])
        sheet.write(0, 0, "region")
        sheet.merge_range(1, 0, 2, 0, "North")
    assert columns(read(file.getvalue())) == {"region": ["North", "North"], "x": [1, 2]}


@pytest.mark.parametrize("word", ["ask", "inf"])
def test_stray_word_in_a_late_block(monkeypatch, word):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 1)
    rows = "1.5,2\n" * 2000
    with pytest.raises(ValueError, match=f"line 2002, column 'x' has '{word}'"):
        read(f"x,k\n{rows}{word},2\n{rows}")


def test_a_number_that_means_a_gap_does_so_however_it_is_stored():
    stored = io.BytesIO()
    pl.DataFrame({"a": [-9.0, 0.5, None], "b": [1, -9, 2]}).write_parquet(stored)
    for data in stored.getvalue(), b"a,b\n-9.0,1\n0.5,-9\n,2\n":
        frame = read(data, missing_values=["-9", "n/k"]).frame
        assert frame.rows() == [(None, 1), (0.5, None), (None, 2)]


def test_parquet_types():
    frame = pl.DataFrame(
        {
            "x": pl.Series([0.5, np.nan], dtype=pl.Float32),
            "level": pl.Series(["2", "1"], dtype=pl.Categorical),
            "code": [1.0, None],
        }
    )
    table = read(parquet(frame), text_columns=["code"])
    assert columns(table) == {"x": [0.5, None], "level": ["2", "1"], "code": ["1", None]}


def test_resolve_name():
    assert resolve_name("a", ["A", "a"]) == "a"
    assert resolve_name(" lot  AREA", ["Lot Area"]) == "Lot Area"
    with pytest.raises(ValueError, match="could be any of 'Ab', 'aB'"):
        resolve_name("ab", ["Ab", "aB"])


@pytest.mark.parametrize("name", ["ames.csv", "hitters.csv", "macro.csv", "claims.csv.gz"])
def test_real_files_agree_with_pandas(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in RIATA_SHARED")
    theirs = pd.read_csv(
        SHARED / name,
        keep_default_na=False,
        na_values=[""],
        dtype={"PID": str, "MS SubClass": str},
    )
    frame = read_table(SHARED / name).frame
    assert frame.columns == list(theirs)
    for column in frame.with_columns(pl.col(pl.Date).cast(pl.String)):
        expected = [v.strip() if isinstance(v, str) else v for v in theirs[column.name].dropna()]
        assert column.drop_nulls().to_list() == expected
