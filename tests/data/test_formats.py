"""Files as other programs write them: read rightly, or refused by name."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import struct
import tarfile
import zipfile
from pathlib import Path

import pytest
from commands import as_csv, as_npy, run, train, write

TEXT = as_csv([["x", "y"], *([i, i / 2] for i in range(40))]).encode()
RECORDS = [{"x": i, "y": i / 2} for i in range(20)]


def report(*args, **options):
    return json.loads(run("inspect", *args, "--json", **options))


def zipped(*names):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, TEXT)
    return out.getvalue()


def tarred():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return out.getvalue()


def database():
    with sqlite3.connect("made.db") as connection:
        connection.execute("create table t (x)")
    connection.close()
    return Path("made.db").read_bytes()


def npy_of(descr):
    header = repr({"descr": descr, "fortran_order": False, "shape": (1,)}).encode() + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(8)


def test_other_formats_are_refused_by_name_whatever_the_file_is_called():
    for name, contents in [
        ("JSON", "".join(json.dumps(record) + "\n" for record in RECORDS)),
        ("JSON", json.dumps(RECORDS, indent=1)),
        ("JSON", "[1, 2]\n[3, 4]\n"),
        ("JSON", json.dumps([[i, i] for i in range(30000)])),
        *(("pickle", pickle.dumps(RECORDS, protocol)) for protocol in (2, 5)),
        ("tar archive", tarred()),
        ("zip archive", zipped("a.csv")),
        ("Excel", zipped("[Content_Types].xml", "xl/workbook.xml")),
        ("npz", zipped("arr_0.npy")),
        *(("bzip2", bz2.compress(TEXT, level)) for level in (1, 9)),
        ("xz", lzma.compress(TEXT)),
        ("compressed twice", gzip.compress(gzip.compress(TEXT))),
        ("SQLite", database()),
        ("Avro", b"Obj\x01\x04\x16avro.schema"),
        ("HDF5", b"\x89HDF\r\n\x1a\n\0"),
        ("ARFF", "% Weather\n@relation weather\n@attribute x numeric\n@data\n1,2\n"),
        ("Matrix Market", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 0.5\n"),
        ("git lfs pull", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"),
        ("structured", npy_of([("a", "<f8")])),
        ("Python objects", npy_of("|O")),
        ("strings", npy_of("<U2")),
        ("datetime64", npy_of("<M8[ns]")),
        ("complex", npy_of("<c8")),
    ]:
        for path in "data", "data.csv", "data.npy", "data.parquet":
            assert name in run("inspect", write(path, contents), code=1), (name, path)
        assert name in run("metric", "compute", "mean", "--input", "data", code=1)
    assert "binary file" in run("inspect", write("data", struct.pack("4f", 1, 2, 3, 4)), code=1)


@pytest.mark.parametrize("header", ["ORCID,y", "[id],y", "[1],y", "CDF,y", "{x},y", "%,y", "<5,y"])
def test_a_header_may_start_as_another_format_does(header):
    assert report(write("a.csv", f"{header}\n1,2\n3,4\n"))["rows"] == 2


def test_zstd_may_start_with_a_skippable_frame():
    def frames(data):  # As pzstd has them: each frame after one that holds its size.
        frame = b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + (len(data) << 3 | 1).to_bytes(3, "little") + data
        return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame

    assert report(write("a.csv.zst", frames(TEXT[:150]) + frames(TEXT[150:]))) == report(write("a.csv", TEXT))


def test_bytes_after_the_data_are_refused():
    array = as_npy([[i, i % 3] for i in range(9000)], "<", False)
    model = train(write("a.npy.gz", gzip.compress(array)), "--label=0")
    assert report("a.npy.gz")["rows"] == 9000
    for contents, message in (array + array, "several arrays"), (array[:-16], "cut short"), (array + b"\n", "a.npy"):
        for path in write("a.npy.gz", gzip.compress(contents)), write("a.npy", contents):
            assert message in run("train", path, "--label=0", "--model=m.json", code=1)
            assert message in run("predict", model, path, code=1)
        run("predict", model, "-", stdin=contents, code=1)
    assert "other bytes follow" in run("inspect", write("a.csv.gz", gzip.compress(TEXT) + TEXT), code=1)


@pytest.mark.parametrize("width", [1, 2, 7, 300])
@pytest.mark.parametrize("text", [False, True])
def test_rs_write_table_is_read(width, text):
    def cell(i, j):
        return f"a, {'bcd'[i * (j + 1) % 3]}" if text else i * (j + 1) % 11 / 4

    names = [f"v{j}" for j in range(width)]
    rows = [[cell(i, j) for j in range(width)] for i in range(60)]

    def written(delimiter, quote, row_name):
        def line(cells):
            return delimiter.join(f"{quote}{c}{quote}" if isinstance(c, str) else str(c) for c in cells) + "\n"

        return line(names) + "".join(line(row_name(i) + row) for i, row in enumerate(rows))

    expected = report(write("plain.csv", written(",", '"', lambda i: [])))
    assert [column["name"] for column in expected["columns"]] == names
    forms = [(delimiter, '"', lambda i: [str(i * 7 % 60 + 1)]) for delimiter in " \t,"]
    forms += [(" ", '"', lambda i: [f"car {i}"]), (" ", '"', lambda i: [])]
    if width > 1:
        forms += [("\t", "", lambda i: [f"gene{i}"])] + [(" ", "", lambda i: [i + 1])] * (not text)
    for form in forms:
        got = report(write("r.txt", written(*form)))
        assert (got["rows"], got["columns"]) == (60, expected["columns"]), form[:2]


@pytest.mark.parametrize("text", ["x,y\n1,2,3\n2,5,6\n", "id\ty\n1\t2\t3\n2\t5\t6\n", "x\ty\n1\t2\t3\n1\t5\t6\n"])
def test_a_short_header_that_may_lack_another_name_is_refused(text):
    assert "row name" in run("inspect", write("a.txt", text), code=1)


@pytest.mark.parametrize("width", [1, 3, 9, 20000])
@pytest.mark.parametrize("first_hour", [0, 10])
def test_times_of_day_are_not_libsvm(width, first_hour):
    rows = [[i % 2, *(f"{first_hour + (i + j) % 9:02}:{10 + i * j % 50}" for j in range(width))] for i in range(12)]
    got = report(write("a.txt", as_csv(rows).replace(",", "\t")), "--label=0")
    assert got == report(write("a.csv", as_csv(rows)), "--label=0")


@pytest.mark.parametrize("text", ["1 1:10 2:25\n0 1:30 2:15\n", "1\t3:12\n0\t5:45\t7:11\n", "1 3:15\n0 4:1\n", "1 2:5"])
def test_libsvm_of_small_whole_numbers_is_still_recognized(text):
    assert report(write("a.txt", text)) == report(write("a.libsvm", text))


def test_a_config_may_have_a_byte_order_mark():
    write("config.json", json.dumps({"label": "y"}).encode("utf-8-sig"))
    expected = Path(train(write("a.csv", TEXT), "--label=y")).read_text()
    assert Path(train("a.csv", "--config=config.json")).read_text() == expected
