"""A text file, gzipped or not, as lines."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from pipeline.data.layout import Request
from pipeline.spec.encoding import encoding_of

RUN_CHARACTERS = 2**17

_SAMPLE_BYTES = 2**25
_SAVE_AGAIN = "Save it as UTF-8 CSV, or name its `encoding` under `data`."


class TextFile:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.gzipped = request.path.suffix.lower() == ".gz"
        if self.gzipped:
            self._require_whole_gzip()
        self.encoding = request.block.encoding or self._encoding()
        self.detected = not request.block.encoding and self.encoding != "utf_8"
        """Whether charset-normalizer chose the encoding."""
        self.digest = hashlib.sha256()
        """Of the text read so far, in UTF-8 with Unix line ends."""

    def _open(self) -> BinaryIO:
        return cast(BinaryIO, (gzip.open if self.gzipped else open)(self.request.path, "rb"))

    def _require_whole_gzip(self) -> None:
        try:
            with self._open() as stream:
                while stream.read(2**22):
                    self.request.require_expansion(stream.tell())
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.request.error(f"This is not a whole gzip file: {error}.", "Compress it again.") from None

    def _encoding(self) -> str:
        with self._open() as stream:
            # ASCII is the same in all but UTF-16, which starts with a mark that is not.
            while (sample := stream.read(RUN_CHARACTERS)) and sample.isascii():
                pass
            sample += stream.read(_SAMPLE_BYTES - len(sample)) if sample else b""
        end = len(sample)
        while len(sample) == _SAMPLE_BYTES and end and sample[end - 1] > 127:  # Cut no character in half.
            end -= 2
        if (encoding := encoding_of(sample[:end])) is None:
            cause = "Its encoding is unclear: it is not UTF-8 throughout, nor clearly UTF-16 or Windows-1252."
            fix = "Save it as UTF-8 CSV, or name its `encoding` under `data`, such as windows-1252 or windows-1251. "
            fix += "If it was joined from files in different encodings, save each as UTF-8 and join them again."
            raise self.request.error(cause, fix)
        return encoding

    def __iter__(self) -> Iterator[str]:
        """Runs of whole lines, each line ended by a Unix line end."""
        with io.TextIOWrapper(self._open(), self.encoding) as stream:
            start = "\ufeff"
            while text := self._some_lines(stream):
                text, start = text.removeprefix(start), ""
                if "\0" in text:
                    stream.seek(0)
                    line = next(number for number, content in enumerate(stream, 1) if "\0" in content)
                    raise self.request.error("It holds a NUL character, which text does not.", _SAVE_AGAIN, line)
                self.digest.update(text.encode())
                yield text if text.endswith("\n") else text + "\n"

    def _some_lines(self, stream: io.TextIOWrapper) -> str:
        try:
            return stream.read(RUN_CHARACTERS) + stream.readline()
        except UnicodeError:
            raise self.request.error(f"Part of it is not in the encoding {self.encoding}.", _SAVE_AGAIN) from None
