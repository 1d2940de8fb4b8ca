"""Folders, archives and gzipped files, unpacked in memory within the limits of a study."""

import gzip
import io
import os
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainables.data.readers.tables import limits
from trainables.data.readers.tables.arrays import MATLAB, matlab_arrays
from trainables.data.readers.tables.table import refusing_damage
from trainables.errors import InputError, collecting, listing

#: In a folder or an archive, only files with these suffixes are opened. A file that the user names
#: directly is recognised by its content, whatever its suffix.
SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".json", ".jsonl", ".ndjson"),
    *(".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".npy", ".npz", ".zip", ".gz"),
)
_MEDIA = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".svg", ".mp3", ".mp4", ".wav")
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP = b"\x1f\x8b"
_TAR, _TAR_OFFSET = (b"ustar\0", b"ustar  \0"), 257
_CHUNK = 2**24


@dataclass(frozen=True, eq=False)
class File:
    """A file's content, its name for messages, and the folder or archive that the user named."""

    source: str
    content: bytes
    within: str | None = None


@dataclass
class Unpacker:
    """Opens the files of one study, and checks their total number and size against the limits.

    `faults` has a message for each file that cannot be opened, and `passed_over` lists the files
    that were ignored.
    """

    noun: str  # What a row of the files stands for.
    faults: list[str] = field(default_factory=list, init=False)
    passed_over: list[str] = field(default_factory=list, init=False)
    _bytes: int = 0
    _files: int = 0
    _seen: set[tuple[int, int | Path]] = field(default_factory=set)

    def files(self, paths: Sequence[Path]) -> Iterator[File]:
        """Yield the files at or below some paths, until a limit is exceeded."""
        for path in paths:
            folder = os.path.isdir(path)
            for member in self._in_folder(path) if folder else [path]:
                with collecting(self.faults):
                    file = File(str(member), self._read(member), str(path) if folder else None)
                    yield from self._unpacked(file, 0)
                if self._bytes > limits.BYTES or self._files > limits.FILES:
                    return

    def _in_folder(self, folder: Path) -> list[Path]:
        def unreadable(error: OSError) -> None:
            self.faults.append(f"{error.filename}: cannot be read ({error.strerror}).")

        names = []
        for parent, folders, files in os.walk(folder, onerror=unreadable):
            folders[:] = [name for name in folders if not _hidden(name)]
            self.passed_over += filter(os.path.islink, (f"{parent}/{name}" for name in folders))
            is_run = "run.json" in files and ("state" in folders or "answers.parquet" in files)
            if is_run:  # A run folder holds a copy of the answers, which would be read twice.
                folders.clear()
                self.passed_over.append(parent)
                continue
            names += [Path(parent, name).relative_to(folder).as_posix() for name in files]
        return [folder / name for name in self._tables_among(str(folder), names)]

    def _tables_among(self, source: str, names: Sequence[str]) -> list[str]:
        names = sorted(name for name in names if not any(map(_hidden, name.split("/"))))
        others = {name for name in names if not name.lower().endswith(SUFFIXES)}
        unknown = [name for name in sorted(others) if not name.lower().endswith(_MEDIA)]
        if len(names) == len(unknown) == 1:
            return names
        self.passed_over += [f"{source}/{name}" for name in unknown]
        if len(others) == len(names):
            only = f", only {listing(names, 5)}" if names else ""
            self.faults.append(
                f"{source}: holds no file of {self.noun}s{only}. "
                "Give CSV, Excel, Parquet, JSON or NumPy files."
            )
        return [name for name in names if name not in others]

    def _read(self, path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                status = os.fstat(file.fileno())
                # Some network drives give every file the inode number 0.
                identity = (status.st_dev, status.st_ino or path.resolve())
                if identity in self._seen:
                    raise InputError(f"{path}: given twice, which would double its {self.noun}s.")
                self._seen.add(identity)
                self._count(str(path), status.st_size)
                chunks = [file.read(status.st_size)]
                while chunk := file.read(_CHUNK):  # A pipe declares no size.
                    self._count(str(path), len(chunk), files=0)
                    chunks.append(chunk)
                return b"".join(chunks)
        except InputError:
            raise
        except (FileNotFoundError, ValueError):
            raise InputError(f"{path}: no such file. Check the path of the {self.noun}s.") from None
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}). Name a file.") from None

    def _count(self, source: str, size: int, files: int = 1) -> None:
        self._bytes += size
        self._files += files
        limits.refuse_above(limits.BYTES, self._bytes, source, "bytes in all after unpacking")
        limits.refuse_above(limits.FILES, self._files, source, "files in all")

    def _unpacked(self, file: File, depth: int) -> Iterator[File]:
        if file.content.startswith(MATLAB):
            if not (arrays := dict(matlab_arrays(file.source, file.content))):
                raise InputError(f"{file.source}: holds no matrix of {self.noun}s.")
            for name, content in arrays.items():
                yield from self._within(file, name, content, depth)
            return
        is_tar = file.content.startswith(_TAR, _TAR_OFFSET)
        if not (is_tar or file.content.startswith((_GZIP, *ZIP))):
            yield file
            return
        limits.refuse_above(limits.PACKINGS, depth + 1, file.source, "levels of nested archives")
        self._bytes -= len(file.content)
        if is_tar or not file.content.startswith(_GZIP):
            yield from (self._in_tar if is_tar else self._in_zip)(file, depth)
            return
        with refusing_damage(file.source, "gzip file"):
            stream = gzip.GzipFile(fileobj=io.BytesIO(file.content))
            # Seeking measures the unpacked size without storing it, so a zip bomb takes no memory.
            self._count(file.source, size := stream.seek(limits.BYTES + 1), files=0)
            stream.seek(0)
            content = stream.read(size)
        yield from self._unpacked(replace(file, content=content), depth + 1)

    def _within(self, archive: File, name: str, content: bytes, depth: int) -> Iterator[File]:
        member = File(f"{archive.source}/{name}", content, archive.within or archive.source)
        return self._unpacked(member, depth + 1)

    def _in_tar(self, file: File, depth: int) -> Iterator[File]:
        """Yield the files of a tar archive. Links are not followed."""
        with (
            refusing_damage(file.source, "tar archive"),
            tarfile.open(fileobj=io.BytesIO(file.content), mode="r:") as archive,
        ):
            listed = (entry for entry in archive if entry.isfile())
            # A file that was added again replaces the earlier one, as in unpacking.
            entries = {entry.name.removeprefix("./"): entry for entry in listed}
            names = self._tables_among(file.source, list(entries))
            self._count(file.source, sum(entries[name].size for name in names), len(names))
            for name in names:
                if member := archive.extractfile(entries[name]):
                    yield from self._within(file, name, member.read(), depth)

    def _in_zip(self, file: File, depth: int) -> Iterator[File]:
        with refusing_damage(file.source, "zip archive or workbook"):
            archive = zipfile.ZipFile(io.BytesIO(file.content))
        listed = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
        entries = {entry.filename: entry for entry in listed}
        if len(entries) < len(listed):
            raise InputError(f"{file.source}: holds two files with the same name. Pack it again.")
        is_workbook = "xl/workbook.xml" in entries
        if not is_workbook and entries.keys() & {"mimetype", "[Content_Types].xml"}:
            raise InputError(
                f"{file.source}: this type of document is not supported. Save it as .xlsx or CSV."
            )
        names = list(entries) if is_workbook else self._tables_among(file.source, list(entries))
        self._count(file.source, sum(entries[name].file_size for name in names), len(names))
        if is_workbook:
            yield file
            return
        for name in names:
            content = _member(archive, entries[name], f"{file.source}/{name}")
            yield from self._within(file, name, content, depth)


def _member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, source: str) -> bytes:
    # Python decompresses other methods without a size limit, whatever size an entry declares.
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{source}: encrypted, or packed in an unusual way. Unpack it first.")
    with refusing_damage(source, "in its archive"), archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def _hidden(name: str) -> bool:
    """Say whether a name is hidden, or is a helper file of macOS or Excel."""
    return name != "." and name.startswith((".", "~$", "__MACOSX"))
