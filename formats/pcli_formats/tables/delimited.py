"""Reads CSV and its relatives in blocks, in constant memory."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from pcli_formats.errors import FormatError
from pcli_formats.tables import decoding, layout, numbers, separators
from pcli_formats.tables.table import Block, Request, Table, check_width, gap_words

# Each of these is a judgement: more is surer or quicker on long tables, and less makes the first row come sooner.
SAMPLE_LINES = 200  # that settle the layout
SAMPLE_CHARACTERS = 400_000  # of those lines, in a wide table
SAMPLE_CELLS = 20_000  # that settle the decimal mark
BLOCK_CHARACTERS = 1 << 20  # in a block
_QUOTED_CELL = re.compile(r'(?:"[^"]*")+')  # a quote inside it is doubled


def read(pieces: Iterator[bytes], request: Request) -> Table:
    csv.field_size_limit(decoding.MAX_LINE)
    lines = decoding.lines_of(pieces, request.source, request.options.encoding)
    sample = list(islice(lines, SAMPLE_LINES))
    table = Table(request.source, [], iter(()), request.note, missing=gap_words(request.options.missing))
    skip = _settle_layout(table, sample, request)

    longest_line = max(2, *map(len, sample))
    body = _Body(table, chain(sample[skip:], lines), skip + 1)
    blocks = body.blocks(max(1, BLOCK_CHARACTERS // longest_line))
    head = list(islice(blocks, 1))
    table.decimal = request.options.decimal or numbers.decimal_mark(_first_cells(head), table.delimiter)
    table.blocks = chain(head, blocks)
    return table


def _settle_layout(table: Table, sample: list[str], request: Request) -> int:
    """Give the table its separator, names and preamble. Returns the number of lines before the data."""
    affordable_lines = SAMPLE_CHARACTERS * len(sample) // (1 + sum(map(len, sample)))
    found = layout.settle(sample[: max(separators.MAX_TITLES, affordable_lines)], request, table.is_missing)
    check_width(len(found.names), table.source)
    preamble = sample[: found.skip]
    table.delimiter = found.delimiter
    table.names = found.names
    table.headed = found.headed
    table.preamble = "".join(preamble)

    if found.delimiter == " " and found.headed and not request.options.delimiter:
        table.note(
            f"{table.source}: taking spaces to separate its {len(found.names)} columns; --delimiter overrules that"
        )
    header_rows = 1 if found.headed else 0
    if len(separators.split(preamble, found.delimiter)) > header_rows:
        start = found.skip + 1 - header_rows
        table.note(f"{table.source}: the table starts at line {start}; the lines above are taken as titles")
    return found.skip


def _first_cells(blocks: list[Block]) -> Iterator[str]:
    for block in blocks:
        rows = 1 + SAMPLE_CELLS // len(block.columns)
        for column in block.columns:
            yield from column[:rows]


class _Body:
    """The lines below a table's header."""

    def __init__(self, table: Table, lines: Iterator[str], first_line: int) -> None:
        self._table = table
        self._width = len(table.names)
        self._lines = lines
        self._next_line = first_line
        self._blank_lines: list[int] = []  # in a single column they are gaps, unless the file ends with them
        self._noted_line_break = False

    def blocks(self, lines_per_block: int) -> Iterator[Block]:
        noted = False
        while batch := list(islice(self._lines, lines_per_block)):
            block = self._split_plainly(batch) or self._parse(batch)
            empty = None if noted else _first_empty_row(block)
            if empty is not None:
                self._table.note(f"{self._table.source}:{empty}: a row without any value counts as a row of gaps")
                noted = True
            if block.lines:
                yield block

    def _split_plainly(self, batch: list[str]) -> Block | None:
        """The quick way, if no line has a quote and each has the right number of separators."""
        delimiter = self._table.delimiter
        text = "".join(batch)
        if self._width == 1 or delimiter == " " or '"' in text or not self._are_whole_rows(batch):
            return None
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        cells = text.removesuffix("\n").replace("\n", delimiter).split(delimiter)
        columns = [cells[column :: self._width] for column in range(self._width)]
        lines = range(self._next_line, self._next_line + len(batch))
        self._next_line = lines.stop
        return Block(columns, lines, batch)

    def _are_whole_rows(self, lines: list[str]) -> bool:
        delimiter = self._table.delimiter
        return {line.count(delimiter) for line in lines} == {self._width - 1}

    def _parse(self, batch: list[str]) -> Block:
        """The careful way, for quotes, blank lines and ragged rows."""
        rows: list[list[str]] = []
        lines: list[int] = []
        records: list[str] = []
        for line, row, record in self._rows(batch):
            if len(row) < 2 and not record.strip():
                if self._width == 1:
                    self._blank_lines.append(line)
                continue
            if len(row) != self._width:
                row = self._trimmed(row, line)
            if self._blank_lines:
                rows += [[""]] * len(self._blank_lines)
                records += ["\n"] * len(self._blank_lines)
                lines += self._blank_lines
                self._blank_lines.clear()
            rows.append(row)
            records.append(record)
            lines.append(line)
        columns = list(zip(*rows)) if rows else [()] * self._width
        return Block(columns, lines, records)

    def _rows(self, batch: list[str]) -> Iterator[tuple[int, list[str], str]]:
        """Each row's first line, cells and text. A quoted cell may run on into the lines after the batch."""
        source = self._table.source
        typed: list[str] = []  # the lines of the current row

        def feed() -> Iterator[str]:
            for line in chain(batch, self._lines):
                typed.append(line)
                yield line

        parser = separators.parser(feed(), self._table.delimiter)
        while parser.line_num < len(batch):
            line = self._next_line + parser.line_num
            try:
                row = next(parser)
            except csv.Error as error:
                raise FormatError(f"{source}:{line}: a quote is not closed, or a cell is too long ({error}).") from None
            record = "".join(typed)
            if len(typed) > 1:
                self._check_quotes(typed, line)
            typed.clear()
            yield line, row, record
        self._next_line += parser.line_num

    def _check_quotes(self, typed: list[str], line: int) -> None:
        """A row of several lines may come from two stray quotes, which swallow the rows between them."""
        place = f"{self._table.source}:{line}"
        record = "".join(typed)
        if self._width > 1:
            are_stray = record.count('"') % 2 or self._are_whole_rows(typed)
        else:  # every line looks like a whole row, so only the quotes' places tell
            are_stray = not _QUOTED_CELL.fullmatch(record.strip().rstrip(self._table.delimiter))
        if are_stray:
            raise FormatError(f"{place}: a quote is not closed.")
        if self._width == 1 and not self._noted_line_break:
            self._table.note(f"{place}: taking the {len(typed)} lines between these quotes as one cell")
            self._noted_line_break = True

    def _trimmed(self, row: list[str], line: int) -> list[str]:
        """A row of another width, without its empty cells after the last column."""
        if len(row) < self._width or "".join(row[self._width :]).strip():
            raise FormatError(
                f"{self._table.source}:{line}: the row has {len(row)} cells where the table has {self._width} columns, "
                f"separated by {self._table.delimiter!r}. Mend the row, or name the separator with --delimiter."
            )
        return row[: self._width]


def _first_empty_row(block: Block) -> int | None:
    """The line of the first row without any value."""
    first_column = block.columns[0]
    if all(first_column):
        return None
    for row, cell in enumerate(first_column):
        if not cell and not any(column[row] for column in block.columns):
            return block.lines[row]
    return None
