import csv
import json
import math
from datetime import UTC, date, datetime
from functools import partial

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.cells import time_parser
from crisis_alert.files.tables import read_table

SECRET = "my private words"


@pytest.fixture
def table_of(tmp_path):
    def read(content, required=("text",), name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, required)

    return read


@pytest.mark.parametrize(
    "content",
    [
        'id,text,label\n007,"NA, really",1\n008,=1+1,0\n',
        '\ufeffid,text,label\r\n007,"NA, really",yes\r\n008,=1+1,No\r\n',
        'id,text,label\r007,"NA, really",TRUE\r008,=1+1,false',
        "sep=;\nID;Text ;LABEL\n007;NA, really;1,0\n;;\n008;=1+1;0E+00\n",
        "id\ttext\tlabel\n007\tNA, really\tcrisis\n\n008\t=1+1\tNot crisis\n",
        'Export, March\n\nid,text,label\n007,"NA, really",1,\n008,=1+1,0,\n',
        'Channel,Text,Label\n,,\nid,text,label,site\n007,"NA, really",1,a\n008,=1+1,0,a\n',
        'Portal messages,From 2026-03-01,To 2026-03-31\nid,text,label\n007,"NA, really",1\n008,=1+1,0\n',
        'id, text, label\n007, "NA, really", 1\n008, =1+1, 0\n',
        '"id","text","label" \n"007","NA, really","1" \n"008","=1+1","0" \n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table_of, content):
    table = table_of(content, ["text", "label"])
    assert table.texts("id") == ["007", "008"]
    assert table.texts("text") == ["NA, really", "=1+1"]
    assert table.labels() == [True, False]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8")), max_size=8), st.sampled_from(",;\t"))
def test_any_text_that_a_csv_writer_saves_comes_back_unchanged(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert read_table(path, ["text"]).texts("text") == texts


def test_names_may_be_run_together(table_of):
    assert table_of("text,NoteDate,IndexDate,RiskTier\n").columns == ["text", "note_date", "index_date", "risk_tier"]


def test_skipped_rows_are_reported(table_of):
    notes = table_of("Title\nid,text\n1,a\n\n,\n2,b\n").notes
    assert [note.partition(": ")[2] for note in notes] == [
        "skipped 1 row(s) above the header on line 2",
        "skipped 2 empty row(s)",
    ]


def test_a_single_column_keeps_unquoted_commas_and_quotes(table_of):
    assert table_of('text\nhi, there\n"done" he said\n""\nlast\n').texts("text") == [
        "hi, there",
        '"done" he said',
        "",
        "last",
    ]


def test_an_open_quote_in_a_tsv_does_not_swallow_the_next_rows(table_of):
    assert table_of('id\ttext\n1\t"help\n2\tb\n3\tc\n').texts("text") == ['"help', "b", "c"]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (f'id,text\n1,"{SECRET}\n2,b\n', "a.csv", "line 2 has a stray or unclosed quote"),
        (f'id,text\n1,"a\nb"\n2,{SECRET}, more\n', "a.csv", "line 4 has 3 cells and the header has 2"),
        (f"1,{SECRET}\n", "a.csv", "no header row"),
        ("", "a.csv", "no header row"),
        (f"id,channel,body\n1,text,{SECRET}\n2,web,b\n", "a.csv", "no header row"),
        (f"id,channel,body\n,,\n1,text,{SECRET}\n2,web,b\n", "a.csv", "no header row"),
        (f"channel,body\ntext,{SECRET} here\n", "a.csv", "no header row"),
        (f"id\ttext\tsent_at\n1\tHi,\n{SECRET}\t2026-03-02\n", "a.tsv", "line 3 looks like more of the row above"),
        ("id,text,sent_at\n1,Hi\ngoodbye,2026-03-02\n", "a.csv", "line 3 looks like more of the row above"),
        ("id,channel,text,\na,sms,Hi,\nb,text,ok,done\n", "a.csv", "lines 1 and 3 could each be the header"),
        (f"id,text,\n1,Hi, {SECRET},\n", "a.csv", "line 2 has 4 cells"),
        (f"id,text,\n1,Hi, {SECRET}\n", "a.csv", "line 2 goes on past its text"),
        (f"text\n{SECRET} é".encode("cp1252"), "a.csv", "not UTF-8"),
        (f'{{"text": "a"}}\n{{"text": "{SECRET}\n', "a.jsonl", "line 2 is not valid JSON"),
        (f'"{SECRET}"\n', "a.jsonl", "line 1 is not a JSON object"),
        (SECRET, "a.xlsx", "not a readable workbook"),
        pytest.param("id,text\n1," + "x" * 1_000_001, "a.csv", "over 1,000,000 characters", id="huge"),
    ],
)
def test_a_broken_file_names_the_cause_and_not_the_text(table_of, content, name, cause):
    with pytest.raises(CrisisAlertError, match=cause) as caught:
        table_of(content, name=name)
    assert SECRET not in str(caught.value)


def test_a_repeated_column_is_refused(table_of):
    with pytest.raises(CrisisAlertError, match="one column named text, and has 2"):
        table_of("text,Text\na,b\n").texts("text")


@pytest.mark.parametrize("dump", [json.dumps, lambda items: "\n\n".join(map(json.dumps, items))])
def test_json_keeps_a_key_that_only_a_later_object_has(table_of, dump):
    table = table_of(dump([{"text": "a", "label": True}, {"label": 0, "text": None, "tags": [1]}]), name="a.jsonl")
    assert [cells for _, cells in table.rows] == [["a", "true", ""], ["", "0", "[1]"]]


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["March"], [], ["Id", "Text", "Label", "Day"], ["007", 12, True, date(2024, 3, 1)]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ["text"]).rows == [(4, ["007", "12", "TRUE", "2024-03-01"])]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(CrisisAlertError, match="2 sheets"):
        read_table(tmp_path / "a.xlsx", ["text"])


def column(table_of, *cells):
    return table_of("id\tx\n" + "".join(f"1\t{cell}\n" for cell in cells), ["x"])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0.25", "1e-3", "−2", "5%"], [0.25, 0.001, -2, 0.05]),
        (["0,25", "1,234"], [0.25, 1.234]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1\u00a0234,5"], [1234.5]),
    ],
)
def test_the_column_settles_the_decimal_mark(table_of, cells, numbers):
    assert column(table_of, *cells).numbers("x") == numbers


@pytest.mark.parametrize("cells", [["1,234"], ["0.5", "0.6", "0,7"], ["nan"], [""], ["1e999"], ["about 3"]])
def test_a_doubtful_number_is_refused(table_of, cells):
    with pytest.raises(CrisisAlertError, match=f"line {len(cells) + 1}: x "):
        column(table_of, *cells).numbers("x")


def test_a_missing_number_is_nan_only_where_allowed(table_of):
    assert all(map(math.isnan, column(table_of, "", "n/a").numbers("x", allow_missing=True)))


@pytest.mark.parametrize("cell", ["", "2", "-1", "0.5", "maybe"])
def test_a_doubtful_label_is_refused(table_of, cell):
    with pytest.raises(CrisisAlertError, match="line 2: x must be 1 or 0"):
        column(table_of, cell).labels("x")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13T10:00:00Z"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/24", "2/13/24"],
        ["1 February 2024", "Feb 13, 2024"],
        ["45323", "45335"],
        ["Feb 01 2024", "Tuesday, February 13, 2024"],
        ["01FEB2024", "2024/02/13 00:00:00"],
    ],
)
def test_the_column_settles_the_order_of_a_date(table_of, cells):
    assert column(table_of, *cells).dates("x") == [date(2024, 2, 1), date(2024, 2, 13)]


def test_an_ambiguous_date_is_refused(table_of):
    with pytest.raises(CrisisAlertError, match="day or the month first"):
        column(table_of, "01/02/2024").dates("x")


def test_a_thousands_point_beside_decimal_commas_is_not_read_as_a_decimal(tmp_path):
    path = tmp_path / "weeks.csv"
    path.write_text("target;rate\n1.200;0,5\n1.331;0,25\n")
    with pytest.raises(CrisisAlertError, match="line 2: target has a point that could mark decimals or thousands"):
        read_table(path, ["target"]).numbers("target")


@pytest.mark.parametrize(
    "content",
    ["x;y\n12;1\n1.025;2\n", "x;y\n1.160;1\n1.025;2\n", "x,y\n987,1\n1.025,2\n", "x\ty\n987\t0.5\n1.025\t2\n"],
)
def test_a_point_that_may_mark_thousands_is_refused(table_of, content):
    with pytest.raises(CrisisAlertError, match="could mark decimals or thousands"):
        table_of(content, ["x"]).numbers("x")


@pytest.mark.parametrize(
    "content", ["x,y\n2,1\n1.025,2\n", "x;y\n2;0.5\n1.025;2\n", "x;y\n0.5;1\n1.025;2\n", "x;y\n987;1\n1.0250;2\n"]
)
def test_a_point_that_the_file_shows_to_mark_decimals_is_read(table_of, content):
    assert table_of(content, ["x"]).numbers("x")[1] == 1.025


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize("label", ["", "\t1"])
@pytest.mark.parametrize("last", ['he is 5"', 'he said "no"', '"again', 'c" ', '"', 'a "" b'])
def test_a_later_quote_in_an_unquoted_file_joins_no_rows(table_of, separator, label, last):
    texts = ['"help', "b", last, "d"]
    content = f"id\ttext{label and chr(9) + 'label'}\n" + "".join(f"m\t{text}{label}\n" for text in texts)
    assert table_of(content.replace("\t", separator)).texts("text") == texts


def test_an_open_quote_in_a_long_tsv_loses_nothing(table_of):
    assert len(table_of('id\ttext\n1\t"help\n' + f"2\t{'x' * 999}\n" * 1100)) == 1101


def test_quoted_line_breaks_stay_in_their_cell(table_of):
    assert table_of('id\ttext\tlabel\n1\t"a\nb"\t0\n').texts("text") == ["a\nb"]
    assert table_of('id,text\n1,"Hello\nsad, really"\n').texts("text") == ["Hello\nsad, really"]


def test_numbered_rows_between_two_quotes_in_a_csv_are_refused(table_of):
    with pytest.raises(CrisisAlertError, match="line 2 has a stray"):
        table_of('id,text\nm1,"help\nm2,b\nm3,he is 5"\n')


def workbook(tmp_path, *rows, merge=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if merge:
        book.active.merge_cells(merge)
    book.save(tmp_path / "a.xlsx")
    return read_table(tmp_path / "a.xlsx", ["x"])


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!", "#NAME?", "#¡VALOR!", "=VLOOKUP(A2,C:D,2)"])
def test_a_spreadsheet_error_is_never_a_blank(tmp_path, table_of, error):
    tables = [workbook(tmp_path, ["id", "x"], [1, error])] + [column(table_of, error)] * error.startswith("#")
    for table in tables:
        assert "error in place of a value, first on line 2" in table.notes[0]
        for read in (partial(table.numbers, allow_missing=True), partial(table.parse, parser=str)):
            with pytest.raises(CrisisAlertError, match="line 2: x holds the spreadsheet error #"):
                read("x")


def test_a_cell_merged_over_rows_belongs_to_each(tmp_path):
    table = workbook(tmp_path, ["id", "x"], [1, "high"], [2], [3], merge="B2:B3")
    assert table.texts("x") == ["high", "high", ""]


@pytest.mark.parametrize(
    "cell",
    ["3/20/2026 2:30 PM UTC", "Fri, 20 Mar 2026 09:30:00 -0500", "1774017000", "1774017000000", "20.3.26 14:30Z"],
)
def test_a_time_is_the_same_however_it_is_spelt(cell):
    assert time_parser([cell])(cell) == datetime(2026, 3, 20, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "cell", ["3/20/2026 2 PM", "Mar 20, 2026 at 2pm", "20.03.2026, 14.00", "20/03/2026 14h00", "3/20/2026T14:00:00"]
)
def test_a_time_of_day_is_kept_however_it_is_spelt(cell):
    assert time_parser([cell])(cell).isoformat() == "2026-03-20T14:00:00"


@pytest.mark.parametrize(
    "cell",
    [
        *("3/20/2026 2:30 PM CST", "3/20/2026 24:00", "3/20/2026 1430", "20/3/26 evening"),
        *("Mar 20, 2026 2:30 PM CST", "20 March 2026 2pm Eastern", "2026-03-20 14:30 CET"),
    ],
)
def test_an_unclear_time_of_day_is_not_taken_for_midnight(cell):
    with pytest.raises(ValueError, match="time of day or a zone that is unclear"):
        time_parser([cell])(cell)


@pytest.mark.parametrize(
    "content",
    [
        ",channel,text\na,sms,one\nb,text,two\n",
        "Report,Messages\ntext,Crisis?\none,no\ntwo,no\n",
        "patient_id,text\nP1,one\nMRN 12 345,two\n",
    ],
)
def test_neither_a_row_nor_the_header_is_taken_for_something_else(tmp_path, content):
    (file := tmp_path / "a.csv").write_text(content)
    assert read_table(file, ["text"]).texts("text") == ["one", "two"]
