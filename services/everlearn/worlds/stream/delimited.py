"""Reads CSV and TSV as spreadsheets save them and as people type them."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from everlearn.worlds.stream.table import (
    MOST_CHARACTERS,
    MOST_COLUMNS,
    Column,
    Row,
    Source,
    Table,
    folded,
    no_column,
    within_limit,
)
from everlearn_sdk.wording import quote

_DELIMITERS = ",;\t|"
_STATED = re.compile(r'"?sep=([^"\w\s])"?\s*', re.IGNORECASE)
_SEARCHED_LINES = 50
_HEADER_LINES = 5
# A few full rows above the header say who exported the file, and when. More are items, and the header was sorted in.
_MOST_FULL_TITLES = 3
_USUAL_ROWS = 100
_QUOTING = 'put a cell in double quotes if it has {} in it, and write a quote within it as ""'


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def read_delimited(text: str, source: Source, needed: Sequence[Column]) -> Table:
    table, rows = delimited_rows(text, source, needed)
    return replace(table, rows=within_limit(source, rows))


def delimited_rows(text: str, source: Source, needed: Sequence[Column]) -> tuple[Table, Iterator[Row]]:
    """The table without its rows, and those one by one, however many they are."""
    header = _find_header(text, source, needed)
    text = text.split("\n", header.line - 1)[-1]
    is_quoted = bool(re.match(rf'(?>"[^"]*+"{re.escape(header.delimiter)}?)++\n', text))
    records = _records(io.StringIO(_without_missing(text, header.delimiter) if is_quoted else text), header, source)
    names = [name.strip() for name in next(records)[1]]
    while not names[-1]:
        names.pop()
    if len(names) > MOST_COLUMNS:
        raise source.fault(header.line, f"the file has more than the limit of {MOST_COLUMNS:,} columns")
    for name in (name for name, count in Counter(names).items() if name and count > 1):
        raise source.fault(header.line, f"the header has the column {quote(name)} more than once; rename or remove one")
    table = Table(source, tuple(name for name in names if name), (), header.delimiter)
    return table, _rows(records, names, header, is_quoted, source)


def _find_header(text: str, source: Source, needed: Sequence[Column]) -> _Header:
    """The first line that has the columns, under any delimiter. So nothing is guessed from the look of the rows."""
    filled = ((number, line) for number, line in enumerate(io.StringIO(text), 1) if line.strip(_DELIMITERS + ' "\n'))
    head = [(number, line[:MOST_CHARACTERS]) for number, line in itertools.islice(filled, _SEARCHED_LINES)]
    stated = _STATED.fullmatch(head[0][1]) if head else None
    tried: list[_Header] = []
    for at, (number, _) in enumerate(head):
        lines = [line for _, line in head[at : at + _HEADER_LINES]]
        for delimiter in dict.fromkeys(_DELIMITERS + (stated[1] if stated else "")):
            header = _Header(number, delimiter, _first_record(lines, delimiter))
            if not _lacking(header, needed):
                _check_titles(header, tried, source)
                return header
            tried.append(header)
    if not tried:
        raise source.fault(None, "the file has no items")
    # The likeliest header has some of the columns, or else is the first line that is as wide as most are.
    widths = Counter((each.delimiter, len(each.names)) for each in tried if len(each.names) > 1)
    likeliest = min(tried, key=lambda each: (len(_lacking(each, needed)), -widths[each.delimiter, len(each.names)]))
    raise no_column(source, _lacking(likeliest, needed)[0], likeliest.names)


def _first_record(lines: Iterable[str], delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return []


def _lacking(header: _Header, needed: Sequence[Column]) -> list[Column]:
    names = set(map(folded, header.names))
    return [column for column in needed if folded(column.name) not in names]


def _check_titles(header: _Header, above: Iterable[_Header], source: Source) -> None:
    places = [at for at, name in enumerate(header.names) if name]
    alike = (each for each in above if each.delimiter == header.delimiter and len(each.names) == len(header.names))
    full = [each for each in alike if sum(bool(each.names[at]) for at in places) > 1]
    if len(full) > _MOST_FULL_TITLES:
        cause = f"the header is on line {header.line}, below rows that look like items"
        raise source.fault(full[0].line, f"{cause}; move it to the top, or remove them")


def _without_missing(text: str, delimiter: str) -> str:
    """R quotes the header and all text, and writes a bare NA where there is no value."""
    inner = f"[^{re.escape(delimiter)}\n]"
    return re.sub(rf'(?<!{inner})(?:( *+(?>"[^"]*+")++)|NA(?!{inner}))', r"\1", text) if "NA" in text else text


def _records(lines: Iterable[str], header: _Header, source: Source) -> Iterator[tuple[int, list[str]]]:
    """Those that are not blank, each with the line on which it starts."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = header.line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {MOST_CHARACTERS:,} characters, or its quote is never closed"
            raise source.fault(line, cause) from None
        fault = "is never closed" if "end of data" in str(error) else "is closed before its cell ends"
        raise source.fault(line, f"a quote in this row {fault}; {_QUOTING.format('a quote')}") from None


def _rows(
    records: Iterator[tuple[int, list[str]]], names: list[str], header: _Header, is_quoted: bool, source: Source
) -> Iterator[Row]:
    first = list(itertools.islice(records, _USUAL_ROWS))
    if is_quoted and first and all(len(cells) == len(names) + 1 and cells[0].isdecimal() for _, cells in first):
        cause = "each row starts with a number and has a cell more than the header"
        raise source.fault(first[0][0], f"{cause}; in R, write the file with row.names = FALSE")
    # Some programs end every row with a delimiter. One row that is longer than the rest has had a cell split.
    width = max(len(header.names), min((len(cells) for _, cells in first), default=0) if first[1:] else 0)
    for line, cells in itertools.chain(first, records):
        if len(cells) > width or "".join(cells[len(names) :]).strip():
            cause = f"this row has {len(cells)} cells, and the header has {len(names)}"
            raise source.fault(line, f"{cause}; {_QUOTING.format(quote(header.delimiter))}")
        if cells[0].strip() != names[0] or [cell.strip() for cell in cells[: len(names)]] != names:  # files were joined
            yield Row(line, {name: cell for name, cell in zip(names, cells, strict=False) if name and cell})
