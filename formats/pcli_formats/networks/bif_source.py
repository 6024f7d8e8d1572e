"""A BIF file's text without its comments and quotes, and the lists of names in it."""

import re

from pcli_formats.networks.source import Source, with_plain_newlines
from pcli_formats.text.words import Malformed

# The two slashes of a URL in a property start no comment.
_QUOTE_OR_COMMENT = re.compile(r'"((?:\\.|[^"\\\n])*)"|/(?:(?<!:/)/.*|\*(?s:.*?)(\*/|\Z))')
_HIDDEN = re.compile("\0([0-9]+)\0")


class BifSource(Source):
    """Quoted names are swapped for placeholders, so that the rest can be split on punctuation. Lines stay."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(with_plain_newlines(text), name)
        self._quoted: list[str] = []
        with self.located():
            if "\0" in self.text:
                self.at = self.text.index("\0")
                raise Malformed("the line holds a NUL byte, so this is not a text file")
            if '"' in self.text or "/" in self.text:
                self.text = _QUOTE_OR_COMMENT.sub(self._placeholder, self.text)

    def _placeholder(self, match: re.Match[str]) -> str:
        quoted, comment_end = match.groups()
        if quoted is not None:
            self._quoted.append(quoted.replace('\\"', '"'))
            return f" \0{len(self._quoted) - 1}\0 "
        if comment_end == "":
            self.at = match.start()
            raise Malformed("a comment is not closed")
        return " " + "\n" * match[0].count("\n")

    def name_in(self, piece: str) -> str:
        """Without the space around it, and with what was quoted put back."""
        if "\0" not in piece:
            return piece.strip()
        return _HIDDEN.sub(lambda match: self._quoted[int(match[1])], piece.strip())

    def names_in(self, text: str, count: int) -> list[str]:
        """A list that should have `count` of them. Commas part them, or spaces where there are no commas."""
        pieces = [piece for piece in text.split(",") if piece.strip()]
        if len(pieces) == 1 and count > 1:
            pieces = pieces[0].split()
        elif len(pieces) > count == text.count(", ") + 1:  # pgmpy writes a label such as (0,1] as it is
            pieces = text.split(", ")
        return list(map(self.name_in, pieces))
