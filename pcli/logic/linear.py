"""Arithmetic that is linear in one variable, such as `2*(t + 1) - t/3`, in exact fractions of the typed decimals."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from pcli.leaves.variables import nearest
from pcli.logic.tokens import Token, Tokens
from pcli.runtime.errors import BadInput, OverLimit

SIGN = re.compile(r"[-−+*/^]")
# An exponent of three digits covers float64, and a longer one would make a huge fraction.
DECIMAL = re.compile(r"[-+]?(?:[0-9]{1,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400})(?:[eE][-+]?[0-9]{1,3})?")
PIECE = re.compile(
    rf"(?P<sign>\*\*|{SIGN.pattern})|(?P<number>{DECIMAL.pattern}(?={SIGN.pattern}|$))|(?P<name>(?:(?!{SIGN.pattern}).)+)"
)
DATE = re.compile(r"\d{4}-\d\d-\d\d")
MAX_BITS = 10_000  # of a numerator or a denominator: several times those of any float64, and still quick


class Line(NamedTuple):
    """slope · variable + constant."""

    slope: Fraction
    constant: Fraction
    has_variable: bool = False  # even if its slope has cancelled

    def plus(self, other: "Line") -> "Line":
        return Line(self.slope + other.slope, self.constant + other.constant, self.has_variable or other.has_variable)

    def times(self, factor: Fraction | int) -> "Line":
        return Line(self.slope * factor, self.constant * factor, self.has_variable)


class Names:
    """The variables' positions."""

    def __init__(self, names: list[str]) -> None:
        self.positions: Mapping[str, int] = {name: at for at, name in enumerate(names)}
        self.with_signs = [name for name in names if SIGN.search(name)]

    def find(self, name: Token, tokens: Tokens) -> int:
        if name.text in self.positions:
            return self.positions[name.text]
        longer = [known for known in self.positions if known.startswith(name.text + " ")]
        advice = nearest(name.text, list(self.positions))
        if longer:
            advice = f'A name with spaces goes in quotes: "{longer[0]}".'
        raise tokens.error(f"there is no variable {name.text!r}. {advice}", name)


class Sides:
    """Reads the sides of one comparison. A bare number is a number there, even if a variable has that name."""

    def __init__(self, tokens: Tokens, names: Names) -> None:
        self._tokens = tokens
        self._names = names
        self.variable: Token | None = None  # where it is first named

    def side(self) -> Line:
        line = self._term()
        while sign := self._accept("+", "-", "−"):
            line = self._bounded(line.plus(self._term().times(1 if sign.text == "+" else -1)))
        return line

    def _term(self) -> Line:
        line = self._signed()
        while sign := self._accept("*", "/", "^", "**"):
            if sign.text not in ("*", "/"):
                raise self._not_linear("a power", sign)
            other = self._signed()
            line = self._bounded(
                self._product(line, other, sign) if sign.text == "*" else self._ratio(line, other, sign)
            )
        return line

    def _product(self, left: Line, right: Line, sign: Token) -> Line:
        if left.has_variable and right.has_variable:
            raise self._not_linear("a product of the variable with itself", sign)
        return right.times(left.constant) if right.has_variable else left.times(right.constant)

    def _ratio(self, left: Line, right: Line, sign: Token) -> Line:
        if right.has_variable:
            raise self._not_linear("a division by the variable", sign)
        if not right.constant:
            raise self._tokens.error("this divides by zero", sign)
        return left.times(1 / right.constant)

    def _signed(self) -> Line:
        factor = 1
        while sign := self._accept("+", "-", "−"):
            factor *= 1 if sign.text == "+" else -1
        return self._operand().times(factor)

    def _operand(self) -> Line:
        tokens = self._tokens
        if tokens.accept("("):
            with tokens.nested():
                line = self.side()
            tokens.expect(")", "')'")
            return line
        if tokens.next.kind not in ("number", "name", "quoted"):
            raise tokens.error("expected a variable or a number", tokens.next)
        token = tokens.take()
        if token.kind == "number":
            return Line(Fraction(0), Fraction(token.text))
        if token.text.lower() == "count" and tokens.next.text == "(":
            raise tokens.error("count(…) stands alone, on the left of its comparison", token)
        self._mention(token.unquoted())
        return Line(Fraction(1), Fraction(0), has_variable=True)

    def _mention(self, name: Token) -> None:
        self._names.find(name, self._tokens)
        self.variable = self.variable or name
        if name.text != self.variable.text:
            raise self._tokens.error(
                f"a comparison takes one variable, and this has {self.variable.text} and {name.text}", name
            )

    def _accept(self, *signs: str) -> Token | None:
        """Take the next token if it is one of these. A word is first cut at its signs."""
        if self._tokens.next.kind == "word":
            self._tokens.replace_next(list(self._pieces(self._tokens.next)))
        is_wanted = self._tokens.next.kind == "sign" and self._tokens.next.text in signs
        return self._tokens.take() if is_wanted else None

    def _pieces(self, word: Token) -> Iterator[Token]:
        """A word that is a variable's name stays whole, unless it is a number or a sign."""
        if word.text in self._names.positions and not (DECIMAL.fullmatch(word.text) or SIGN.fullmatch(word.text)):
            yield word._replace(kind="name")
            return
        if DATE.search(word.text):
            raise self._tokens.error("a date stands alone, on the right of a variable that holds dates", word)
        at = 0
        while match := PIECE.match(word.text, at):
            piece = Token(match.lastgroup or "", match[0], word.start + at, word.start + match.end())
            if piece.kind != "sign":
                piece = self._lengthened(piece, word)
            yield piece
            at += len(piece.text)

    def _lengthened(self, piece: Token, word: Token) -> Token:
        """The name with signs in it that starts with this piece, as `a-b` does in `2*a-b`, or else the piece."""
        at = piece.start - word.start
        readings = [piece] if piece.kind == "number" or piece.text in self._names.positions else []
        for name in self._names.with_signs:
            end = at + len(name)
            is_whole = end == len(word.text) or SIGN.match(word.text, end)
            if len(name) > len(piece.text) and word.text.startswith(name, at) and is_whole:
                readings.append(Token("name", name, piece.start, word.start + end))
        if len(readings) > 1:
            longer = readings[-1]
            raise self._tokens.error(
                f'this has two readings. Write "{longer.text}" for that variable, or put spaces around the signs',
                longer,
            )
        return readings[0] if readings else piece

    def _not_linear(self, what: str, sign: Token) -> BadInput:
        return self._tokens.error(f"a comparison must be linear in its variable, so it cannot have {what}", sign)

    def _bounded(self, line: Line) -> Line:
        parts = (*line.slope.as_integer_ratio(), *line.constant.as_integer_ratio())
        if max(part.bit_length() for part in parts) > MAX_BITS:
            position = self._tokens.last.start + 1
            raise OverLimit(f"position {position}: the exact fractions grow beyond the limit of {MAX_BITS:,} bits.")
        return line
