import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghirbal import GhirbalError, Settings
from ghirbal.errors import BadRecordError
from ghirbal.files import ReadOptions, read_posts, read_rows
from ghirbal.pipeline.parse import MAX_RECORD_BYTES

POSTS = [("7", "صباح الخير"), ("8", 'he said "no", twice')]
CSV = 'id,text\n7,صباح الخير\n8,"he said ""no"", twice"\n'
JSONL = '{"id": 7, "text": "صباح الخير"}\n{"id": 8, "text": "he said \\"no\\", twice"}\n'


def outcomes(path, settings=None, **options):
    """A post as its id and text; a bad row as its number and cause."""
    return [
        (number, post.cause) if isinstance(post, BadRecordError) else (post.id, post.text)
        for number, post in read_posts(path, settings or Settings(), ReadOptions(**options))
    ]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, settings=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return outcomes(tmp_path / name, settings, **options)

    return write_and_read


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(book, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


SAME_POSTS = {
    "plain.csv": CSV,
    "EXCEL.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r").rstrip(),
    "semicolons.csv": 'sep=;\nid;text;\n7.0;صباح الخير;\n;;\n8.0;"he said ""no"", twice";\n',
    "titled.csv": 'Export of posts\n\nText , ID\nصباح الخير, 7\n  \n"he said ""no"", twice", 8\n',
    "unquoted.tsv": 'id\ttext\n7\tصباح الخير\n8\the said "no", twice\n',
    "csv-with-no-suffix": CSV,
    "plain.jsonl": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "jsonl-misnamed.txt": JSONL,
    "offset.xlsx": workbook(
        notes=[["read me"]], posts=[[], [None, "ID", "Text"], *([None, *it] for it in POSTS)]
    ),
    "understated.xlsx": edited(workbook(posts=[["id", "text"], *POSTS]), b'ref="A1:B3"', b'ref="A1:A1"'),
    "xlsx-with-no-suffix": workbook(posts=[["id", "text"], *([int(key), text] for key, text in POSTS)]),
}


@pytest.mark.parametrize("name", SAME_POSTS)
def test_the_ways_of_saving_a_file_give_the_same_posts(read, name):
    assert read(name, SAME_POSTS[name]) == POSTS


def test_a_post_with_no_id_takes_its_row_number(read):
    assert read("a.txt", "text, please\n\n{a verse}\nb\u2028c") == [
        ("1", "text, please"),
        ("3", "{a verse}"),
        ("4", "b\u2028c"),
    ]
    assert read("a.csv", 'text\n"two\nlines"\none, with a comma') == [
        ("2", "two\nlines"),
        ("3", "one, with a comma"),
    ]


def test_named_fields_match_a_header_in_any_case(read):
    settings = Settings(id_field="postId", text_field="Comment Body")
    assert read("a.csv", "POSTID,comment body\n5,hi", settings) == [("5", "hi")]


def test_an_unclosed_quote_costs_its_own_row_only(read):
    assert read("a.csv", 'id,text\n1,"open\n2,b\n3,"c, d"\n4,"cut') == [
        (2, "bad_row"),
        ("2", "b"),
        ("3", "c, d"),
        (5, "bad_row"),
    ]


def test_stray_quotes_in_unquoted_tsv_swallow_no_row(read):
    texts = ['"open', "b", 'close"', '"quoted" start', '"open again']
    rows = [(str(number), text) for number, text in enumerate(texts)]
    assert read("a.tsv", "id\ttext\n" + "\n".join(map("\t".join, rows))) == rows


def test_a_text_split_by_an_unquoted_comma_is_not_half_judged(read):
    assert read("a.csv", "id,text\n1,hello, you idiot\n2\n3,fine") == [
        (2, "bad_row"),
        (3, "bad_row"),
        ("3", "fine"),
    ]
    assert read("a.csv", "text,author_id\nhello, you idiot,") == [(2, "bad_row")]


def test_a_stray_byte_is_replaced_and_an_encoding_can_be_named(read):
    assert read("a.txt", b"you \xff idiot") == [("1", "you \ufffd idiot")]
    assert read("a.csv", CSV.encode("utf-16"), encoding="utf-16") == POSTS


def test_a_line_over_the_limit_is_refused_and_the_next_is_read(read):
    huge = "x" * (MAX_RECORD_BYTES + 10)
    assert read("a.txt", f"{huge}\nnext") == [(1, "record_too_large"), ("2", "next")]
    assert read("a.csv", f"id,text\n1,{huge}\n2,next") == [(2, "record_too_large"), ("2", "next")]


def test_a_formula_gives_its_result_and_a_post_taken_for_one_gives_itself(read):
    book = workbook(posts=[["text"], ["=( you idiot"], ["=6*7"], [5]])
    book = edited(book, b"6*7</f>", b"6*7</f><v>42</v>")
    assert read("a.xlsx", book) == [("2", "=( you idiot"), ("3", "42"), ("4", "5")]


def test_several_sheets_of_posts_need_a_choice(read):
    book = workbook(first=[["text"], ["a"]], second=[["text"], ["b"]])
    with pytest.raises(GhirbalError, match="--sheet"):
        read("a.xlsx", book)
    assert read("a.xlsx", book, sheet="second") == [("2", "b")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "1,secret\n", "column 'text'"),
        ("a.csv", "text,Text\nsecret,b", "more than one"),
        ("a.json", '[\n {"text": "a"}, {"text": "secret', "cut short after record 1"),
        ("a.json", '[{"text": "secret"}', "cut short"),
        ("a.json", '[{"text": ' + "[" * 5000, "nested"),
        ("tweets.js", 'window.YTD.tweets.part0 = [\n {"tweet": {"full_text": "secret"}}]', "Twitter archive"),
        ("posts", 'const posts = [{"text": "secret"}]', "JavaScript"),
        ("posts", '<?xml version="1.0"?>\n<post>secret</post>', "XML"),
        ("posts", b"SQLite format 3\0\x10\0secret", "not text"),
        ("a.txt", "id,comment\n1,secret\n2,other", "column 'text'"),
        ("a.txt", "secret".encode("utf-16"), "--encoding utf-16"),
        ("a.csv", "id,text,body\n1,,secret\n2, ,other", "empty in every row"),
        ("a.xlsx", workbook(posts=[["text", "body"], [None, "secret"]]), "empty in every row"),
        ("a.csv.gz", gzip.compress(b"text\nsecret")[:-9], "gzip file is damaged"),
        ("a.xlsx", "secret", "not an xlsx"),
        ("a.parquet", "secret", r"\.parquet"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_names_the_cause_and_no_text(read, name, content, cause):
    with pytest.raises(GhirbalError, match=cause) as refusal:
        read(name, content)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["a.json", "posts"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_or_indented_objects_are_read_like_json_lines(read, name, indent):
    posts = [{"id": key, "text": text} for key, text in POSTS]
    assert read(name, "\ufeff" + json.dumps(posts, indent=indent)) == POSTS
    assert read(name, "\n".join(json.dumps(post, indent=indent) for post in posts)) == POSTS
    assert read(name, json.dumps([*posts, 5], indent=indent)) == [*POSTS, (3, "not_an_object")]
    assert read(name, "[]") == []


def test_an_array_is_read_across_chunks(read):
    texts = [f'],[{{"{number}' * (30_000 if number == 900 else 9) for number in range(2000)]
    assert [text for _, text in read("a.json", json.dumps([{"text": text} for text in texts]))] == texts


@pytest.mark.parametrize(("name", "content"), [("a.csv.gz", CSV), ("a.jsonl.gz", JSONL), ("posts", JSONL)])
def test_a_gzipped_file_is_read_like_a_plain_one(read, name, content):
    assert read(name, gzip.compress(content.encode())) == POSTS


def test_empty_texts_beside_others_are_posts(read):
    assert read("a.csv", "id,text\n1,\n2,b\n3,") == [("1", ""), ("2", "b"), ("3", "")]


def test_labelled_rows_come_under_folded_names_with_their_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("Text,Offensive,Hate\nhi,1.0\n")
    (tmp_path / "a.jsonl").write_text('{"Text": "hi", "Offensive": 1}\n{"hate": 0}\n')
    assert list(read_rows(tmp_path / "a.csv")) == [(2, {"text": "hi", "offensive": "1", "hate": ""})]
    good, (number, bad) = read_rows(tmp_path / "a.jsonl")
    assert (good, number, bad.cause) == ((1, {"text": "hi", "offensive": 1}), 2, "missing_text")


@given(texts=st.lists(st.text('ab ب,;"\n\r', max_size=8), max_size=6), separator=st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [(f"p{number}", text) for number, text in enumerate([*texts, "last"])]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "text"), *rows])
    assert outcomes(path) == [(key, text.strip()) for key, text in rows]
