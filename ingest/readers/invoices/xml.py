"""Parses XML without entities or network, and finds the invoice in it."""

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
    several_invoices,
    too_many_elements,
)

_ROOTS = (*ubl.ROOTS, *cii.ROOTS)
_END_OF_INVOICE = re.compile(rb"</(?:\w+:)?(?:Invoice|CreditNote|CrossIndustryInvoice|CrossIndustryDocument)>")
_ENCODING_ERRORS = (etree.ErrorTypes.ERR_INVALID_ENCODING, etree.ErrorTypes.ERR_UNSUPPORTED_ENCODING)
# About what a tag or an attribute takes in the parsed tree.
_NODE_BYTES = 125


class NoInvoice(UnreadableDocument):
    """Well-formed XML of another kind."""


def read_xml(content: bytes, notes: Notes) -> Reading:
    """Read the UBL or CII invoice in an XML file."""
    root = Element(_find_invoice(parse_xml(content)), notes)
    return Reading("ubl", ubl.read(root)) if root.node.tag in ubl.ROOTS else Reading("cii", cii.read(root))


def refuse_entities(content: bytes) -> None:
    """Before any parser sees them. Without its NULs, UTF-16 reads as ASCII."""
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise UnreadableDocument("The XML declares entities, which are never expanded.")


def refuse_huge_trees(*contents: bytes) -> None:
    if sum(content.count(b"<") + content.count(b"=") for content in contents) * _NODE_BYTES > MAX_UNPACKED_BYTES:
        raise too_many_elements()


def parse_xml(content: bytes) -> Any:
    """Parse untrusted XML and give its root. The parser finds the encoding, as the XML standard says."""
    refuse_entities(content)
    refuse_huge_trees(content)
    # Some programs write a blank line before the declaration, or save their whole buffer with NULs at its end.
    # NULs elsewhere are parts of characters, as in UTF-16, and then none is dropped.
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
            raise several_invoices("in XML that is malformed as a whole") from None
        if b"<html" in content[:1024].lower():
            raise NoInvoice("The file is an HTML page.") from None
        if parser.error_log.filter_types(_ENCODING_ERRORS):
            raise UnreadableDocument(
                f"The XML is not in the encoding that it declares, or that is unknown: {shorten(error.msg, 200)}."
                " Have it saved as UTF-8, with a declaration that says so."
            ) from None
        raise UnreadableDocument(f"The XML is cut short or malformed: {shorten(error.msg, 200)}.") from None
    # Declarations get past the search in the bytes if the encoding is not based on ASCII.
    declarations: Any = root.getroottree().docinfo.internalDTD
    if (declarations is not None and declarations.entities()) or next(root.iter(etree.Entity), None) is not None:
        raise UnreadableDocument("The XML refers to entities, which are never expanded.")
    return root


def _find_invoice(root: Any) -> Any:
    """It may come in an envelope, as Peppol delivers it."""
    found = list(root.iter(*_ROOTS))
    if root in found:
        return root
    if len(found) > 1:
        raise several_invoices(f"{len(found)} of them")
    if not found:
        namespace = root.nsmap.get(root.prefix)
        where = f"the namespace {shorten(namespace, 100)}" if namespace else "no namespace"
        raise NoInvoice(f"The XML is no UBL or CII invoice: its root is <{shorten(local_name(root))}>, in {where}.")
    return found[0]
