"""Text of ours inside a file of the user's: a block between two comment lines, or a whole file with a seal."""

import re
from dataclasses import dataclass

from swamr.errors import SwamrError
from swamr.files import digest


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


@dataclass(frozen=True)
class Marks:
    """How one kind of file spells a comment. `without(with_block(text))` is `text`, byte for byte."""

    comment: str

    def with_block(self, text: str, body: str) -> str:
        end = line_end(text)
        block = f"{self._line('begin')}\n{body.strip()}\n{self._line('end')}".replace("\n", end)
        if span := self._span(text):
            return text[: span[0]] + block + text[span[1] :]
        if not text:
            return block + end
        return text + end + block + end if text.endswith("\n") else text + end * 2 + block

    def without(self, text: str) -> str:
        if not (span := self._span(text)):
            return text
        before, after = text[: span[0]], text[span[1] :]
        if not after:
            return re.sub(r"(\r?\n){1,2}\Z", "", before)
        return re.sub(r"(?<=\n)\r?\n\Z|\A\r?\n\Z", "", before) + re.sub(r"\A\r?\n", "", after)

    def sealed(self, text: str) -> str:
        """End a file with its own checksum, which shows later that nobody has edited it."""
        return f"{text}\n{self._line(f'written {digest(text.encode())}')}\n"

    def is_sealed(self, text: str) -> bool:
        text = text.replace("\r\n", "\n")
        return text == self.sealed(text.removesuffix("\n").rpartition("\n")[0])

    def _line(self, word: str) -> str:
        return self.comment.format(f"swamr:{word}")

    def _span(self, text: str) -> tuple[int, int] | None:
        begins, ends = (
            list(re.finditer(rf"^{re.escape(self._line(word))}[ \t]*(?=\r?$)", text, re.MULTILINE))
            for word in ("begin", "end")
        )
        if not begins and not ends:
            return None
        if len(begins) != 1 or len(ends) != 1 or ends[0].start() < begins[0].start():
            raise SwamrError(
                f"needs one `{self._line('begin')}` line and, after it, one `{self._line('end')}` line; "
                "fix them, or delete swamr's block"
            )
        return begins[0].start(), ends[0].end()


MARKDOWN = Marks("<!-- {} -->")
TOML = Marks("# {}")
