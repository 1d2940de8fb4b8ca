"""The text of a file, as UTF-8."""

import codecs
import json
import re

from trainables.errors import InputError

_OTHER_FORMATS = {
    rb"\x80[\x02-\x05]": "a pickle, which is never opened as it can run code",
    rb"MATLAB \d": "a MATLAB file",
    rb"RD[XA][23]\n|X\n\0\0": "an R data file",
    rb"\$FL[23]": "an SPSS file",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar *\0": "an archive, but not zip or gzip",
}


def as_utf8(source: str, content: bytes, notes: list[str]) -> bytes:
    """Without a byte order mark. Text that is not Unicode is taken as Windows-1252, with a note."""
    for mark, name in _OTHER_FORMATS.items():
        if re.match(mark, content, re.DOTALL):
            raise InputError(f"{source}: this is {name}. Save its table as CSV.")
    encoding = json.detect_encoding(content)
    try:
        if not encoding.startswith("utf-8"):
            content = content.decode(encoding).encode()
        elif not content.isascii():
            content.decode()
    except UnicodeDecodeError as error:
        content = _from_windows(source, content, encoding, error.start, notes)
    if b"\0" in content:
        raise InputError(f"{source}: this is not text, or holds a NUL. Save it as CSV in UTF-8.")
    return content.removeprefix(codecs.BOM_UTF8)


def _from_windows(source: str, content: bytes, encoding: str, at: int, notes: list[str]) -> bytes:
    if b"\0" in content and encoding == "utf-8":
        return content
    # Some valid UTF-8 beside the invalid is damage or a third encoding, and would be garbled.
    if encoding == "utf-8" and content.decode(errors="ignore").isascii():
        try:
            text = content.decode("cp1252")
        except UnicodeDecodeError as error:
            at = error.start
        else:
            near = re.findall(r"[^\s,;|\"]*[^\0-\x7f][^\s,;|\"]*", text[max(at - 20, 0) : at + 20])
            example = f', as in "{near[0]}"' if near else ""
            notes.append(f"{source}: Not UTF-8, and so read as Windows-1252{example}.")
            return text.encode()
    line = len(re.findall(r"\r\n?|\n", content[:at].decode(encoding, errors="replace"))) + 1
    raise InputError(
        f"{source}, line {line}: byte 0x{content[at]:02x} is not valid "
        f"{encoding.removesuffix('-sig').upper()}. Save the file as CSV in UTF-8."
    )
