"""The encoding of a text file: Unicode wherever that is valid, and otherwise Windows-1252.

charset_normalizer is not used, as it weighs how natural each reading looks. It takes some valid
UTF-8, such as `5€,5€,café,naïve`, for Windows-1252, which silently gives other ids.
"""

import codecs
import json
import re

from trainables.errors import InputError


def as_utf8(source: str, content: bytes, notes: list[str]) -> bytes:
    """Return a text as UTF-8 without a byte order mark, and add a note if it was Windows-1252."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    if encoding != "utf-8" or not (content.isascii() or b"\0" in content):
        content = _decoded(source, content, encoding, notes).encode()
    if b"\0" in content:
        raise InputError(f"{source}: this is not text, or holds a NUL. Save it as CSV in UTF-8.")
    return content.removeprefix(codecs.BOM_UTF8)


def _decoded(source: str, content: bytes, encoding: str, notes: list[str]) -> str:
    try:
        # Some valid UTF-8 beside the invalid is damage or a third encoding, and would be garbled.
        if encoding != "utf-8" or not content.decode(errors="ignore").isascii():
            return content.decode(encoding)
        text = content.decode("cp1252")
    except UnicodeDecodeError as error:
        before = content[: error.start].decode(encoding, errors="replace")
        line = len(re.findall(r"\r\n?|\n", before)) + 1
        raise InputError(
            f"{source}, line {line}: byte 0x{content[error.start]:02x} is not valid "
            f"{encoding.upper()}. Save the file as CSV in UTF-8."
        ) from None
    at = next(at for at, character in enumerate(text) if not character.isascii())
    near = re.findall(r"[^\s,;|\"]*[^\0-\x7f][^\s,;|\"]*", text[max(at - 20, 0) : at + 20])
    notes.append(f'{source}: Not UTF-8, and so read as Windows-1252, as in "{near[0]}".')
    return text
