"""Parses untrusted XML without expanding entities or using the network, and finds the invoice in it."""

import re
from typing import Any

from lxml import etree

from common.values.codec import shorten
from ingest.readers.invoices import cii, ubl
from ingest.readers.invoices.elements import Element, local_name
from ingest.readers.reading import (
    MAX_UNPACKED_BYTES,
    Notes,
    Reading,
    UnreadableDocument,
    several_invoices_error,
    too_many_elements_error,
)

_ROOTS = (*ubl.ROOTS, *cii.ROOTS)
_END_OF_INVOICE = re.compile(rb"</(?:\w+:)?(?:Invoice|CreditNote|CrossIndustryInvoice|CrossIndustryDocument)>")
_ENCODING_ERRORS = (etree.ErrorTypes.ERR_INVALID_ENCODING, etree.ErrorTypes.ERR_UNSUPPORTED_ENCODING)
# The approximate memory that a tag or an attribute takes in the parsed tree.
_NODE_BYTES = 125


class NotAnInvoice(UnreadableDocument):
    """The file is well-formed XML, or an HTML page, but not an invoice."""


def read_invoice_xml(content: bytes, notes: Notes) -> Reading:
    """Read the UBL or CII invoice in an XML file."""
    root = Element(_find_invoice(parse_xml(content)), notes)
    return Reading("ubl", ubl.read(root)) if root.node.tag in ubl.ROOTS else Reading("cii", cii.read(root))


def refuse_entities(content: bytes) -> None:
    """Refuse XML that declares entities, before any parser sees it. NULs are removed so that UTF-16 is caught too."""
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise UnreadableDocument("The XML declares entities, which are never expanded.")


def refuse_huge_trees(*contents: bytes) -> None:
    """Refuse XML whose parsed trees would together take too much memory."""
    if sum(content.count(b"<") + content.count(b"=") for content in contents) * _NODE_BYTES > MAX_UNPACKED_BYTES:
        raise too_many_elements_error()


def parse_xml(content: bytes) -> Any:
    """Parse untrusted XML and return its root. The parser detects the encoding as the XML standard specifies."""
    refuse_entities(content)
    refuse_huge_trees(content)
    # Some programs write a blank line before the declaration, or pad the end of the file with NULs. If there are NULs
    # elsewhere too, they are parts of characters, as in UTF-16, and none are removed.
    content = content.lstrip()
    if b"\0" not in (unpadded := content.rstrip(b"\0")):
        content = unpadded
    # Without huge_tree, an attachment of over 10 MB inside the invoice is an error.
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, huge_tree=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if len(_END_OF_INVOICE.findall(content)) > 1:
            raise several_invoices_error("in XML that is malformed as a whole") from None
        if b"<html" in content[:1024].lower():
            raise NotAnInvoice("The file is an HTML page.") from None
        if parser.error_log.filter_types(_ENCODING_ERRORS):
            raise UnreadableDocument(
                "The XML is not in the encoding that it declares, or the encoding is unknown:"
                f" {shorten(error.msg, 200)}. Have it saved as UTF-8, with a declaration that says so."
            ) from None
        raise UnreadableDocument(f"The XML is cut short or malformed: {shorten(error.msg, 200)}.") from None
    # `refuse_entities` misses declarations in encodings that are not based on ASCII, so check the parsed tree too.
    declarations: Any = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise UnreadableDocument("The XML refers to entities, which are never expanded.")
    return root


def _find_invoice(root: Any) -> Any:
    """Return the invoice's element: the root, or the one invoice inside an envelope such as Peppol's."""
    found = list(root.iter(*_ROOTS))
    if root in found:
        return root
    if len(found) > 1:
        raise several_invoices_error(f"{len(found)} of them")
    if not found:
        namespace = root.nsmap.get(root.prefix)
        where = f"the namespace {shorten(namespace, 100)}" if namespace else "no namespace"
        name = shorten(local_name(root))
        raise NotAnInvoice(f"The XML is not a UBL or CII invoice: its root is <{name}>, in {where}.")
    return found[0]
