"""Reads CSV and its relatives in blocks, in constant memory."""

import codecs
import csv
import io
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice

from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.streams import encoding_of
from pcli_formats.tables import layout, numbers
from pcli_formats.tables.table import MAX_COLUMNS, MAX_LINE, MISSING, Block, Table, TableOptions

SAMPLE_LINES, SAMPLE_CELLS, BLOCK_CHARACTERS = 200, 20_000, 1 << 20


def read(
    first: bytes,
    rest: Iterator[bytes],
    source: str,
    options: TableOptions,
    expected: Collection[str],
    note: Callable[[str], None],
) -> Table:
    csv.field_size_limit(MAX_LINE)
    second = next(rest, b"")
    encoding = options.encoding or encoding_of(_whole_characters(first) if second else first, source)
    lines = chain.from_iterable(_lines(chain([first, second], rest), source, encoding))
    sample = list(islice(lines, SAMPLE_LINES))
    missing = frozenset(token.strip().casefold() for token in (MISSING if options.missing is None else options.missing))
    table = Table(source, [], iter(()), note, missing=missing)
    shortened = sample[: max(layout.MAX_TITLES, 20 * SAMPLE_CELLS * len(sample) // (1 + sum(map(len, sample))))]
    table.delimiter, table.names, table.headed, skip = layout.settle(
        shortened, source, options, expected, table.is_missing
    )
    if len(table.names) > MAX_COLUMNS:
        raise TooLarge(f"{source}: has more columns than the limit of {MAX_COLUMNS:,}.")
    if table.delimiter == " " and table.headed and not options.delimiter:
        note(f"{source}: taking spaces to separate its {len(table.names)} columns; --delimiter overrules that")
    table.preamble = "".join(sample[:skip])
    if len(layout.reader(sample[:skip], table.delimiter)) > table.headed:
        note(f"{source}: the table starts at line {skip + (not table.headed)}; the lines above are taken as titles")
    blocks = _blocks(
        table, chain(sample[skip:], lines), skip + 1, max(1, BLOCK_CHARACTERS // max(2, *map(len, sample)))
    )
    head = list(islice(blocks, 1))
    cells = (
        cell for block in head for column in block.columns for cell in column[: 1 + SAMPLE_CELLS // len(table.names)]
    )
    table.decimal, table.blocks = options.decimal or numbers.decimal_mark(cells, table.delimiter), chain(head, blocks)
    return table


def _whole_characters(sample: bytes) -> bytes:
    """A sample that ends in the middle of a character would rule its own encoding out."""
    return sample if b"\0" in sample else sample.rstrip(bytes(range(128, 256)))


def _lines(pieces: Iterator[bytes], source: str, encoding: str) -> Iterator[list[str]]:
    try:
        "".encode(encoding)  # refuses a codec that is not for text
        decoder = codecs.getincrementaldecoder("utf_8_sig" if encoding == "ascii" else encoding)()
    except LookupError:
        raise FormatError(f"there is no encoding called {encoding!r}.") from None
    rest, count = "", 0
    for piece in chain(filter(None, pieces), [b""]):
        try:
            text = rest + decoder.decode(piece, not piece)
        except UnicodeError as error:
            line = count + piece.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise FormatError(
                f"{source}:{line}: is not in the encoding of the lines before. Name it with --encoding."
            ) from None
        if "\0" in text:
            raise FormatError(f"{source}: holds NUL bytes, so it is no text table. If it is one, name its --encoding.")
        lines = io.StringIO(text.removeprefix("\ufeff") if not count else text, newline="").readlines()
        rest = lines.pop() if piece and lines and not lines[-1].endswith("\n") else ""
        count += len(lines)
        if len(rest) > MAX_LINE:
            raise TooLarge(f"{source}:{count + 1}: the line is longer than the limit of {MAX_LINE:,} characters.")
        yield lines


def _blocks(table: Table, lines: Iterator[str], number: int, size: int) -> Iterator[Block]:
    width, delimiter, blanks, noted = len(table.names), table.delimiter, list[int](), False
    while batch := list(islice(lines, size)):
        text = "".join(batch)
        if (
            width > 1
            and delimiter != " "
            and '"' not in text
            and {line.count(delimiter) for line in batch} == {width - 1}
        ):
            text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
            cells = text.removesuffix("\n").replace("\n", delimiter).split(delimiter)
            block = Block([cells[column::width] for column in range(width)], range(number, number + len(batch)), batch)
            number += len(batch)
        else:
            block, number = _carefully(table, batch, lines, number, blanks)
        if not noted and not all(block.columns[0]):
            for row in (row for row, cell in enumerate(block.columns[0]) if not cell):
                if noted := not any(column[row] for column in block.columns):
                    table.note(f"{table.source}:{block.lines[row]}: a row without any value counts as a row of gaps")
                    break
        if block.lines:
            yield block


def _carefully(table: Table, batch: list[str], more: Iterator[str], first: int, blanks: list[int]) -> tuple[Block, int]:
    """Quotes, blank lines and ragged rows. A quoted cell may run on into the lines after the batch."""
    width, typed = len(table.names), list[str]()

    def feed() -> Iterator[str]:
        for line in chain(batch, more):
            typed.append(line)
            yield line.strip(" \r\n") if table.delimiter == " " else line

    parser = csv.reader(feed(), **layout.dialect(table.delimiter))
    rows, numbers, records = list[list[str]](), list[int](), list[str]()
    while parser.line_num < len(batch):
        number = first + parser.line_num
        try:
            row = next(parser)
        except csv.Error as error:
            raise FormatError(
                f"{table.source}:{number}: a quote is not closed, or a cell is too long ({error})."
            ) from None
        record = "".join(typed)
        # Two stray quotes would swallow the rows between them.
        if len(typed) > 1 and (record.count('"') % 2 or {line.count(table.delimiter) for line in typed} == {width - 1}):
            raise FormatError(f"{table.source}:{number}: a quote is not closed.")
        typed.clear()
        if len(row) < 2 and not record.strip():
            blanks += [number] if width == 1 else []  # in a single column it is a gap, unless the file ends here
            continue
        if len(row) < width or "".join(row[width:]).strip():
            raise FormatError(
                f"{table.source}:{number}: the row has {len(row)} cells where the table has {width} columns, "
                f"separated by {table.delimiter!r}. Mend the row, or name the separator with --delimiter."
            )
        rows += [[""]] * len(blanks) + [row[:width]]
        records += ["\n"] * len(blanks) + [record]
        numbers += [*blanks, number]
        blanks.clear()
    return Block(list(zip(*rows)) or [()] * width, numbers, records), first + parser.line_num
