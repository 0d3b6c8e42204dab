"""The cells of one sheet of a workbook."""

import io
import posixpath
import re
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from optiforge.errors import InputError, listed, unknown
from optiforge.files import MAX_BYTES, check_bytes, read_bytes
from optiforge.study.reading import option
from optiforge.tables.limits import check_size

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_MOST_SPARSE = 5_000_000  # cells in the span of a sheet that is nearly empty
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+[0-9]+)"')
_FILLED_CELL = re.compile(rb' r="([A-Z]+)([0-9]+)"[^<>]*(?<!/)>\s*<(?!/)')


def sheet_rows(path: Path, sheet: str | None) -> tuple[list[list[Any]], str | None]:
    """The rows of the sheet, by default the one that holds a table; and its name, if there are several."""
    from python_calamine import CalamineWorkbook

    data = read_bytes(path)
    try:
        archive = _checked_archive(path, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _candidates(path, book, sheet)
        if archive and "xl/workbook.xml" in archive.namelist():
            for name in names:
                _check_strays(f"{path}, sheet {name!r}", _sheet_xml(archive, name))
        pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        tables = [page for page in pages if page.width > 1] or [page for page in pages if page.width]
        if len(tables) > 1:
            found = ", ".join(repr(page.name) for page in tables)
            raise InputError(f"{path} has tables on the sheets {found}; choose one with {option('sheet', 'NAME')}")
        if not tables:
            return [], None
        height, width = (index + 1 for index in tables[0].end or ())
        check_size(path, rows=height, columns=width, cells=height * width)
        rows = tables[0].to_python(skip_empty_area=False, preserve_errors=True)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in calamine is no Exception, and its class cannot be imported
        if cells := re.match(r"Cell limit exceeded \((\d+)", str(error)):
            check_size(path, cells=int(cells[1]))
        raise InputError(f"cannot read {path} as a workbook ({error}); save it again as .xlsx or .csv") from None
    return rows, tables[0].name if len(book.sheet_names) > 1 else None


def _candidates(path: Path, book: Any, sheet: str | None) -> list[str]:
    """The sheet that is asked for, or else those that show cells."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if sheet is None:
        shown = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
        return [entry.name for entry in book.sheets_metadata if (entry.typ, entry.visible) == shown]
    if sheet not in book.sheet_names:
        raise InputError(f"{path}: {unknown('sheet', sheet, book.sheet_names)}")
    return [sheet]


def _checked_archive(path: Path, data: bytes) -> zipfile.ZipFile | None:
    """All workbooks but .xls are zip files. The test shows whether the sizes that they declare are true."""
    if not data.startswith(b"PK"):
        return None
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_bytes(f"{path} unpacks to", sum(member.file_size for member in archive.infolist()), MAX_BYTES)
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} is damaged")
    return archive


def _sheet_xml(archive: zipfile.ZipFile, name: str) -> bytes:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = [value for one in sheets if one.get("name") == name for key, value in one.items() if key.endswith("}id")]
    members = [posixpath.join("/xl", link.attrib["Target"])[1:] for link in links if link.get("Id") in ids]
    return b"".join(archive.read(member) for member in members if member in archive.namelist())


def _check_strays(name: str, xml: bytes) -> None:
    """Calamine takes 32 bytes for each cell of a sheet's span, blank or not, so a far cell must be found before it.

    The span that a sheet declares includes cells that are only formatted. It can spare the search, but not replace it.
    """
    declared = _DIMENSION.search(xml, 0, 10_000)
    if declared and len(xml) / 200 < _span(declared[1].decode()) < len(xml) / 10:
        return
    count, lowest, rightmost = 0, (b"A", b"1"), (b"A", b"1")
    for found in _FILLED_CELL.finditer(xml):
        count, lowest = count + 1, (found[1], found[2])  # rows are stored in order
        if (len(found[1]), found[1]) > (len(rightmost[0]), rightmost[0]):
            rightmost = lowest
    span = _span((rightmost[0] + lowest[1]).decode())
    if span > max(_MOST_SPARSE, 10 * count):
        cells = listed(dict.fromkeys(b"".join(cell).decode() for cell in (rightmost, lowest)))
        raise InputError(
            f"{name} spans {span:,} cells, out to {cells}, but only {count:,} hold something; the limit for such a "
            f"sheet is {_MOST_SPARSE:,}, so delete any stray cell far from the table"
        )


def _span(corner: str) -> int:
    """The number of cells from A1 to this one."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    row, column = xl_cell_to_rowcol(corner)
    return (row + 1) * (column + 1)
