import json
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.files import limits
from gb_orchestration.files.tables import read_table

EXPECT = ("task_id", "response")
CLEAN = [{"task_id": "007", "response": "NA"}, {"task_id": "7", "response": "a, b; é"}]


def cases(**named):
    return [pytest.param(*values, id=name) for name, values in named.items()]


@pytest.fixture
def read(tmp_path):
    def read(name, content, expect=EXPECT):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, expect)

    return read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("expect", [EXPECT, ()], ids=["names known", "names unknown"])
@pytest.mark.parametrize(
    ("name", "text", "lines"),
    cases(
        clean=("t.csv", 'task_id,response\n007,NA\n7,"a, b; é"\n', [2, 3]),
        bom_and_crlf=("t.CSV", '\ufefftask_id,response\r\n007,NA\r\n7,"a, b; é"', [2, 3]),
        old_mac=("t.csv", 'task_id,response\r007,NA\r7,"a, b; é"\r', [2, 3]),
        semicolons=("t.csv", 'task_id;response\n007;NA\n7;"a, b; é"\n', [2, 3]),
        sep_line=("t.csv", 'sep=;\ntask_id;response\n007;NA\n7;"a, b; é"\n', [3, 4]),
        title_and_gaps=("t.csv", 'Results,\n\n task_id , response \n007,NA\n,\n7,"a, b; é"\n\n', [4, 6]),
        spare_columns=("t.csv", ',task_id,response,\n,007,NA,\n,7,"a, b; é"\n', [2, 3]),
        typed_with_spaces=("t.csv", 'task_id, response\n007, NA\n7, "a, b; é"\n', [2, 3]),
        joined=("t.csv", 'task_id,response\n007,NA\n\ufefftask_id,response\n7,"a, b; é"\n', [2, 4]),
        tabs=("t.tsv", "task_id\tresponse\n007\tNA\n7\ta, b; é\n", [2, 3]),
        json_lines=("t.jsonl", f"\ufeff{json.dumps(CLEAN[0])}\r\n\r\n\ufeff{json.dumps(CLEAN[1])}", [1, 3]),
        json_list=("t.json", json.dumps(CLEAN, indent=1), [2, 6]),
        json_wrapped=("t.json", json.dumps({"tags": ["]"], "data": CLEAN}, indent=1), [6, 10]),
    ),
)
def test_files_as_people_save_them(read, name, text, lines, expect):
    table = read(name, text, expect)
    assert (table.columns, table.rows, table.lines) == (list(EXPECT), CLEAN, lines)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    cases(
        duplicate_header=("t.csv", "task_id,response,response \n1,a,b\n", "line 1: two columns are named 'response'"),
        long_row=("t.csv", 'task_id,response\n1,"a\nb"\n2,a,b\n', "line 4: the row has 3 cells"),
        short_row=("t.csv", "task_id,response\n1\n", "line 2: the row has 1 cells"),
        unclosed_quote=("t.csv", 'task_id,response\n1,"a\n2,b\n', "line 2: a cell opens with a double quote"),
        mixed_tsv=("t.tsv", 'task_id\tresponse\n1\t"a ""b"""\n2\t"c" d\n', "line 3: a cell opens with a double"),
        latin_1=("t.csv", b"task_id,response\n" + b"1,a\n" * 5000 + b"2,\xe9\n", "line 5002: .* Save the file as UTF"),
        utf_16=("t.jsonl", "{}".encode("utf-16"), "line 1: the text is not UTF-8"),
        nul=("t.csv", "task_id,response\n1,a\0\n", "line 2, column 'response': .*NUL"),
        escaped_nul=("t.jsonl", '{"a": 1}\n{"a": ["\\u0000"]}', "line 2: .*NUL"),
        lone_surrogate=("t.json", '[{"a": "\\ud83d\\ude00"},\n{"a": "\\ud83d"}]', "line 2: .*lone surrogate"),
        nan=("t.jsonl", '{"a": NaN}', "line 1: a number is NaN"),
        repeated_key=("t.jsonl", '{"a": 1}\n{"a": 1, "a": 2}', "line 2: the key 'a' appears twice"),
        cut_short=("t.jsonl", '{"a": 1}\n{"a": "b\n', "line 2: this is not valid JSON"),
        not_an_object=("t.jsonl", "[1]", "line 1: a row must be an object"),
        lines_named_json=("t.json", '{"a": 1}\n{"a": 2}', r"line 2: .* name it \.jsonl"),
        two_lists=("t.json", '{"a": [{}], "b": [{}]}', "holds several lists"),
        no_list=("t.json", "7", "holds no list"),
        too_deep=("t.jsonl", '{"a":' + "[" * 100_000, "line 1: values are nested"),
        too_long=("t.csv", "a\n" + "x" * (limits.MAX_TEXT_CHARS + 1), "line 2, .* longer than the limit"),
        not_a_workbook=("t.xlsx", "a,b", "cannot be read as a workbook"),
        not_parquet=("t.parquet", "a,b", "cannot be read as Parquet"),
        other_format=("t.doc", "", r"ending in \.jsonl"),
    ),
)
def test_bad_files_name_the_place_and_cause(read, name, content, message):
    with pytest.raises(GbError, match=f"{name}.*{message}"):
        read(name, content)


def test_missing_and_oversized_files(tmp_path):
    path = tmp_path / "t.csv"
    with pytest.raises(GbError, match="does not exist"):
        read_table(path)
    with path.open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(GbError, match="limit of 1,024 MiB"):
        read_table(path)


def test_cells_stay_text(read):
    texts = ["None", "null", "true", "1e5", " padded ", "one\r\ntwo", "'=' means equals", "x" * 300_000]
    table = read("t.csv", "task_id,response\n" + "".join(f'1,"{text}"\n' for text in texts))
    assert [row["response"] for row in table.rows] == texts


def test_a_value_that_is_a_column_name_is_not_the_header(read):
    assert read("t.csv", "a,b,c\n1,task_id,response\n").columns == ["a", "b", "c"]
    assert read("t.csv", "Response\ntask_id,b\n1,2\n").columns == ["task_id", "b"]
    assert read("t.csv", "Title\nresponse\na; b\n").rows == [{"response": "a; b"}]


@pytest.mark.parametrize(
    ("cells", "texts"),
    cases(
        plain=(['"Help" is a song', '"Help"'], ['"Help" is a song', '"Help"']),
        plain_never_joins_rows=(['"Open', 'a 12"'], ['"Open', 'a 12"']),
        quoted=(['"a ""b"""', '"c\nd"'], ['a "b"', "c\nd"]),
    ),
)
def test_tsv_with_and_without_quoting(read, cells, texts):
    table = read("t.tsv", "task_id\tresponse\n" + "".join(f"1\t{cell}\n" for cell in cells))
    assert [row["response"] for row in table.rows] == texts


def test_json_keeps_types_and_fills_gaps(read):
    table = read("t.json", '[{"id": 1, "text": true}, {"id": "1", "x": [0.5]}, {"ID": 123456789012345678901234}]')
    assert table.rows == [
        {"id": 1, "text": True, "x": None},
        {"id": "1", "text": None, "x": [0.5]},
        {"id": "123456789012345678901234", "text": None, "x": None},
    ]
    assert table.where(1).endswith("t.json, line 1, item 2")


def test_find(read):
    table = read("t.csv", "Task ID,Model,model,a.b\n")
    assert [table.find(name) for name in ("task_id", "model", "ab")] == ["Task ID", "model", None]
    with pytest.raises(GbError, match="'Model' and 'model' could each be"):
        table.find("MODEL")


@pytest.mark.parametrize(
    ("delimiter", "cells", "first"),
    cases(
        point=(",", ["1.234"], 1.234),
        comma=(",", ['"0,125"'], 0.125),
        comma_with_semicolons=(";", ["1,234"], 1.234),
        point_among_points=(";", ["1.234", "0.5"], 1.234),
        exponent=(";", ["1,5E-05"], 1.5e-5),
        percent=(",", ["57%"], 0.57),
        empty=(",", [" "], None),
    ),
)
def test_numbers(read, delimiter, cells, first):
    table = read("t.csv", "".join(f"id{delimiter}{cell}\n" for cell in ["p", *cells]))
    assert table.number(0, "p") == first


@pytest.mark.parametrize("cell", [',"1,234"', ";1.234", ",NaN", ",inf", ",1e999", ",1_0", ",true"])
def test_doubtful_numbers_are_refused(read, cell):
    with pytest.raises(GbError, match=r"t\.csv, line 2, column 'p'"):
        read("t.csv", f"id{cell[0]}p\n1{cell}\n").number(0, "p")


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, *EXPECT], [None, "t1", "a"], [None, None, "b"], [None, None, "c"]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "t.xlsx")
    assert [row["task_id"] for row in read_table(tmp_path / "t.xlsx").rows] == ["t1", "t1", None]


def test_xlsx(tmp_path):
    rows = [[], [None, "Results"], [None, *EXPECT], [None, "007", date(2024, 3, 1)], [], [None, 7.0, True]]
    table = read_table(workbook(tmp_path / "t.xlsx", notes=[["Read me"]], blank=[], data=rows), EXPECT)
    assert json.dumps(table.rows) == '[{"task_id": "007", "response": "2024-03-01"}, {"task_id": 7, "response": true}]'
    assert table.where(1).endswith("t.xlsx, row 6")


@pytest.mark.parametrize(
    ("sheets", "message"),
    cases(
        two_tables=({"a": [EXPECT], "b": [EXPECT]}, "several sheets .* 'a', 'b'"),
        text_saved_as_formula=({"a": [EXPECT, [1, "=1+1"]]}, "cell B2: a formula has no stored result"),
        far_corner=({"a": [EXPECT, *[[]] * 5000, {"XFD": 1}]}, "limit of 50,000,000 cells"),
    ),
)
def test_doubtful_workbooks_are_refused(tmp_path, sheets, message):
    with pytest.raises(GbError, match=message):
        read_table(workbook(tmp_path / "t.xlsx", **sheets), EXPECT)


def test_small_files_that_expand_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 2**20}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<c t="s"><v>0</v></c>' * 2000)
    repeated = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 2**20])
    pq.write_table(pa.table({"a": repeated}), tmp_path / "t.parquet", store_schema=False, compression="zstd")
    for name in ("t.xlsx", "t.parquet"):
        with pytest.raises(GbError, match="limit of 1,024 MiB"):
            read_table(tmp_path / name)


def test_parquet_gives_json_values_without_pandas(tmp_path):
    columns = {
        "id": ["007"],
        "at": pa.array([datetime(2024, 3, 1, tzinfo=UTC)], pa.timestamp("ns", "UTC")),
        "price": [Decimal("1.50")],
        "p": [float("nan")],
        "nested": [{"days": [date(2024, 3, 1)]}],
        "chat": [[{"role": "user", "tags": ["a"]}]],
        "kind": pa.array(["a"]).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    script = (
        "import json, pathlib, sys; from gb_orchestration.files.tables import read_table;"
        "early = 'pyarrow' in sys.modules; rows = read_table(pathlib.Path(sys.argv[1])).rows;"
        "print(json.dumps([early, 'pandas' in sys.modules, *rows[0].values()]))"
    )
    values = json.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.parquet"]))
    assert values[:6] == [False, False, "007", "2024-03-01T00:00:00+00:00", "1.50", None]
    assert values[6:] == [{"days": ["2024-03-01"]}, [{"role": "user", "tags": ["a"]}], "a"]


def test_parquet_nul_is_refused(tmp_path):
    pq.write_table(pa.table({"a": ["x", "\0"]}), tmp_path / "t.parquet")
    with pytest.raises(GbError, match=r"row 2: .*NUL"):
        read_table(tmp_path / "t.parquet")


def test_public_data_reads_as_it_is(public_data):
    counts = {"pandalm/testset-v1.json": 999, "llmbar/verdicts.csv": 3600, "nq301/NQ301_gpt-4.tsv": 1490}
    assert {name: len(read_table(public_data / name).rows) for name in counts} == counts
    human = read_table(public_data / "nq301/NQ301_human.tsv")
    assert len(human.rows) == 1490
    assert human.rows[human.lines.index(824)]["Model answer"] == '"Goodbye, Krabby Patty?"'
