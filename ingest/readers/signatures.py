"""Detects binary file formats by their signatures ("magic bytes")."""

import re
from enum import Enum, auto

_PDF_HEADER = re.compile(rb"%PDF-[0-9]")
# A single NUL is not enough, because some programs leave one in a text file.
_CONTROL_CHARACTERS = re.compile("[\x01-\x08\x0e-\x19]|\0{4}")
_SAMPLE_LENGTH = 4096


class FileType(Enum):
    """The binary formats that the readers either read or refuse by name."""

    ZIP = auto()
    # The container of Office 97 documents, such as XLS.
    OLE = auto()
    PDF = auto()
    IMAGE = auto()
    GZIP = auto()


WORKBOOK_TYPES = (FileType.ZIP, FileType.OLE)

_BY_MEDIA_TYPE = {
    "application/zip": FileType.ZIP,
    "application/x-ole-storage": FileType.OLE,
    **{f"image/{name}": FileType.IMAGE for name in ("png", "jpeg", "gif", "tiff", "webp", "heic", "heif", "avif")},
    **dict.fromkeys(["application/gzip", "application/x-gzip"], FileType.GZIP),
}


def detect_file_type(content: bytes) -> FileType | None:
    """Return the file's binary format, or None if it is text or has none of these formats."""
    known = (_BY_MEDIA_TYPE[each] for each in _matching_media_types(content) if each in _BY_MEDIA_TYPE)
    file_type = next(known, None)
    # PDF readers accept the header anywhere in the first kilobyte, but puremagic looks only at the start.
    if file_type not in WORKBOOK_TYPES and _PDF_HEADER.search(content, 0, 1024):
        return FileType.PDF
    return file_type


def detect_media_type(content: bytes) -> str | None:
    """Return the media type of a PDF or an image. Other signatures, such as ZIP's, are shared by several types."""
    file_type = detect_file_type(content)
    if file_type is FileType.IMAGE:
        return next(each for each in _matching_media_types(content) if each in _BY_MEDIA_TYPE)
    return "application/pdf" if file_type is FileType.PDF else None


def looks_binary(text: str) -> bool:
    """Return whether the start of the text has control characters that text files do not have."""
    return bool(_CONTROL_CHARACTERS.search(text, 0, _SAMPLE_LENGTH))


def _matching_media_types(content: bytes) -> list[str]:
    """List the media types whose signatures a binary file has, the best match first.

    Text is never looked up, because many signatures are ordinary letters that a CSV header may start with.
    """
    if not looks_binary(content[:_SAMPLE_LENGTH].decode("latin-1")):
        return []
    # Imported late: it loads its whole database on import, and most processes never need it.
    import puremagic

    try:
        matches = puremagic.magic_string(content)
    except puremagic.PureError:
        return []
    # puremagic offers WebP for any RIFF file, even a WAV. A real WebP file has a longer match as well.
    return [match.mime_type for match in matches if match.byte_match != b"RIFF"]
