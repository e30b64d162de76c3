"""Unpacking a zip, which may be damaged or hostile."""

import shutil
import stat
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from pydn.data.faults import Faults
from pydn.errors import PydnError
from pydn.files.reading import exists, reading, reason
from pydn.files.text import Decoded, decode, excerpt, refuse_web_page
from pydn.files.writing import make_folder

_MOST_GROWTH = 100  # photos do not shrink in a zip, and labels shrink about tenfold
_HARMLESS_BYTES = 256 << 20
_ENCRYPTED, _UTF8 = 0x1, 0x800  # flags of a member
_DOS = "cp437"
_BY_HAND = "Unpack it yourself, and name the folder."


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def unpack(path: Path, store: Path, faults: Faults) -> Path:
    """Return the folder with a zip's files, which is made in `store`, whole or not at all.

    Its name depends on the zip's contents, so the same zip is unpacked once and another overwrites nothing.
    """
    with reading(path, "a zip") as file:
        refuse_web_page(file.read(4096), path, "a zip")
        try:
            with zipfile.ZipFile(file) as archive:
                members = [member for member in archive.infolist() if _is_wanted(member)]
                contents = repr([(member.filename, member.CRC) for member in members])
                folder = store.resolve() / f"{path.stem}-{zlib.crc32(contents.encode()):08x}"
                if not exists(folder):
                    _check(members, path)
                    _extract(archive, members, folder)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
            cause = "this is cut short or damaged, or it is not a zip"
            raise PydnError(cause, path=path, fix="Download or copy it again.") from error
        except OSError as error:
            raise PydnError(f"cannot unpack this into {store}: {reason(error)}", path=path) from error
    if not all(_decoded_name(member).is_unicode for member in members):
        cause = "the names in this zip are not UTF-8, so they are read in the code page of Western DOS"
        fix = "If their letters are wrong, unpack it on the system that made it, and name the folder."
        faults.notices.append(PydnError(cause, path=path, fix=fix))
    # Zipping a folder puts all in one folder, whose name says nothing of the set.
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _name(member: zipfile.ZipInfo) -> PureWindowsPath:
    """Return a member's path, in which PowerShell writes backslashes."""
    return PureWindowsPath(_decoded_name(member).text)


def _decoded_name(member: zipfile.ZipInfo) -> Decoded:
    """`zipfile` reads a name without the UTF-8 flag as DOS did, though macOS writes UTF-8 without it."""
    if not member.flag_bits & _UTF8:
        with suppress(UnicodeEncodeError):  # the member has its name in Unicode too, and that was taken
            return decode(member.filename.encode(_DOS), _DOS) or Decoded(member.filename, is_unicode=False)
    return Decoded(member.filename, is_unicode=True)


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    is_litter = bool({"__MACOSX", ".DS_Store"} & {*_name(member).parts})
    return not (is_litter or member.filename.endswith(("/", "\\")))


def _check(members: Sequence[zipfile.ZipInfo], path: Path) -> None:
    """Refuse a zip that could do harm. `zipfile` reads no more of a member than the size that it declares."""
    if not members:
        raise PydnError("this zip is empty", path=path)
    for member in members:
        name, shown = _name(member), excerpt(member.filename)
        if name.anchor or any(not part.strip(". ") or PureWindowsPath(part).drive for part in name.parts):
            raise PydnError(f"{shown} would be written outside the zip's folder", path=path)
        if stat.S_ISLNK(member.external_attr >> 16):
            raise PydnError(f"{shown} is a link, not a file", path=path, fix="Zip the files themselves.")
        if member.flag_bits & _ENCRYPTED:
            raise PydnError("this zip has a password", path=path, fix=_BY_HAND)
        # Python sets no limit to what a piece of bzip2 or LZMA grows to in memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise PydnError("this zip is compressed by another method than Deflate", path=path, fix=_BY_HAND)
    size = sum(member.file_size for member in members)
    if size > max(_MOST_GROWTH * path.stat().st_size, _HARMLESS_BYTES):
        cause = f"this zip would grow over {_MOST_GROWTH} times, to {size >> 20:,} MiB, as a zip bomb does"
        raise PydnError(cause, path=path, fix="If you trust it, unpack it yourself and name the folder.")


def _extract(archive: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo], folder: Path) -> None:
    make_folder(folder.parent)
    if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder.parent).free:
        raise PydnError(f"there is no room here for the zip's {size >> 20:,} MiB", path=folder.parent)
    with TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch:
        for member in members:
            target = Path(scratch, "files", *_name(member).parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, target.open("wb") as file:
                shutil.copyfileobj(packed, file)
        Path(scratch, "files").rename(folder)
