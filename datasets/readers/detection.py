"""Tell what a file holds from its first bytes, and decode text."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE

lazy from bs4 import UnicodeDammit


def as_utf8(data: bytes) -> bytes:
    """Re-encode text as UTF-8."""
    if data.isascii():
        return data
    # Use the byte-order mark if there is one, and otherwise the first of these encodings that decodes the data.
    return (UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "").encode()


_AS_CSV = "Save the table as CSV or Parquet."
_UNPACK = "Unpack it first; only zip and gzip can be read directly."
# Unsupported formats, by signature: a description, and advice for the user.
_UNSUPPORTED = {
    (b"\x89HDF",): ("an HDF5 file", _AS_CSV),
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): ("a Python pickle, which could run code", _AS_CSV),
    (b"SQLite format 3",): ("an SQLite database", _AS_CSV),
    (b"\x93NUMPY",): ("a single NumPy array", "Save it with its labels: numpy.savez(file, X=X, y=y)."),
    (b"MATLAB ",): ("a MATLAB file", _AS_CSV),
    (b"RDX2", b"RDX3", b"X\n\0\0"): ("an R data file", _AS_CSV),
    (b"Obj\x01",): ("an Avro file", _AS_CSV),
    (b"ORC\n", b"ORC\x11"): ("an ORC file", _AS_CSV),
    (b"ElfFile\0",): ("a Windows event log", "Export its events as JSON lines."),
    (b"\x0c\xa5",): ("an nfdump file", "Export it with nfdump -o csv."),
    (b"\xfd7zXZ",): ("compressed with xz", _UNPACK),
    (b"BZh91AY", b"BZh61AY", b"BZh11AY"): ("compressed with bzip2", _UNPACK),
    (b"\x28\xb5\x2f\xfd",): ("compressed with zstd", _UNPACK),
    (b"7z\xbc\xaf",): ("a 7-Zip archive", _UNPACK),
    (b"Rar!\x1a",): ("a RAR archive", _UNPACK),
    (b"\x1f\x8b",): ("compressed with gzip", "Add .gz to its name."),
    (b"%PDF-",): ("a PDF document", _AS_CSV),
    (b"\x89PNG", b"\xff\xd8\xff"): ("an image", _AS_CSV),
    (b"\x7fELF", b"MZ\x90\0"): ("an executable", "Give a table of its features."),
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): ("a web page", "The download may have returned a login page."),
    (b"<?xml",): ("an XML document", _AS_CSV),
    (b"version https://git-lfs",): ("a Git LFS pointer", "Get the data with git lfs pull."),
}
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
PARQUET, ARROW, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"


def describe_unsupported(head: bytes) -> str | None:
    """Return a description and advice if the file is in a known but unsupported format, and otherwise None."""
    if head[257:262] == b"ustar":
        return f"a tar archive, with no code or apps in it. {_UNPACK}"
    for signatures, (kind, advice) in _UNSUPPORTED.items():
        if head.startswith(signatures) or head.lstrip().startswith(signatures):
            return f"{kind}. {advice}"
    return None


def is_text(head: bytes) -> bool:
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return True
    return not (
        b"\0" in head or head.startswith((ZIP, OLD_EXCEL, PARQUET, ARROW, ARROW_STREAM)) or describe_unsupported(head)
    )
