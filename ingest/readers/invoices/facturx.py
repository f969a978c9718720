"""Reads PDFs that carry their invoice as an XML attachment: Factur-X, ZUGFeRD and XRechnung."""

import io
import logging
from collections.abc import Iterator
from typing import Any

import pypdf
from pypdf.errors import FileNotDecryptedError, LimitReachedError
from pypdf.generic import EmbeddedFile

from common.values.codec import shorten
from ingest.readers.invoices.xml import NotAnInvoice, read_invoice_xml, refuse_huge_trees
from ingest.readers.reading import (
    MAX_UNPACKED_BYTES,
    Notes,
    Reading,
    UnreadableDocument,
    quote_list,
    several_invoices_error,
    too_large_error,
)

_STANDARD_NAMES = ("factur-x.xml", "zugferd-invoice.xml", "xrechnung.xml")

# pypdf logs every defect that it repairs. Only the sender could fix those, so keep them out of our log.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


def read_pdf(content: bytes, notes: Notes) -> Reading | None:
    """Read the invoice that is embedded in a PDF. Return None if it has none, so that its pages are read."""
    files = _xml_attachments(content)
    # If a file has a standard name, the others are supporting documents, perhaps earlier invoices.
    standard = [(name, xml) for name, xml in files if name.lower() in _STANDARD_NAMES]
    refuse_huge_trees(*(xml for _, xml in standard or files))
    invoices = []
    for name, xml in standard or files:
        try:
            invoices.append(read_invoice_xml(xml, notes).payload)
        except NotAnInvoice:
            continue
        except UnreadableDocument as error:
            raise UnreadableDocument(f"The PDF's attachment {shorten(name)!r} cannot be read. {error}") from None
    if not invoices:
        return None
    if len({(each["number"], each["total"]) for each in invoices}) > 1:
        raise several_invoices_error(quote_list(each["number"] or "" for each in invoices))
    return Reading("facturx", invoices[0])


def _xml_attachments(content: bytes) -> list[tuple[str, bytes]]:
    """List the name and content of each distinct XML attachment."""
    files: dict[tuple[str, bytes], None] = {}
    size = 0
    try:
        with pypdf.apply_configuration(zlib_maximum_output_length=MAX_UNPACKED_BYTES):
            for name, file in _attachments(pypdf.PdfReader(io.BytesIO(content))):
                if name.lower().endswith(".xml") or "xml" in (file.subtype or "").rpartition("/")[2][-3:]:
                    xml = file.content
                    if (size := size + len(xml)) > MAX_UNPACKED_BYTES:
                        raise LimitReachedError
                    files[name, xml] = None
    except FileNotDecryptedError:
        raise UnreadableDocument("The PDF is encrypted. Save it without a password.") from None
    except LimitReachedError:
        raise too_large_error() from None
    except Exception as error:  # A damaged PDF can make the parser raise anything.
        raise UnreadableDocument(f"The PDF is cut short or damaged: {shorten(str(error), 200)}.") from None
    return list(files)


def _attachments(pdf: pypdf.PdfReader) -> Iterator[tuple[str, EmbeddedFile]]:
    """Yield each attachment with its name.

    Some PDF writers list a file only among the document's associated files, or only in an annotation on a page.
    """
    files = list(pdf.attachment_list)
    if not files:
        associated: Any = pdf.root_object["/AF"] if "/AF" in pdf.root_object else []  # noqa: SIM401
        files = [EmbeddedFile("", each.get_object()) for each in associated if isinstance(associated, list)]
    if not files:
        annotations = (each.get_object() for page in pdf.pages for each in page.annotations or ())
        files = [EmbeddedFile("", each["/FS"]) for each in annotations if isinstance(each, dict) and "/FS" in each]
    return ((str(file.alternative_name or file.name), file) for file in files)
