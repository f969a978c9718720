"""The fonts of generated invoices, each as a regular and a bold face."""

from functools import cache
from io import BytesIO

import pymupdf_fonts
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

STANDARD_FONTS = {
    "Helvetica": ("Helvetica", "Helvetica-Bold"),
    "Times": ("Times-Roman", "Times-Bold"),
    "Courier": ("Courier", "Courier-Bold"),
}
# By their codes in pymupdf-fonts, a package that holds only openly licensed fonts and does not need PyMuPDF.
EMBEDDED_FONTS = {
    "Noto Sans": ("notos", "notosbo"),
    "Ubuntu": ("ubuntu", "ubuntubo"),
    "FiraGO": ("figo", "figbo"),
    "Cascadia Mono": ("cascadia", "cascadiab"),
}
MONOSPACED_FONTS = ("Courier", "Cascadia Mono")


@cache
def load_face(font: str, bold: bool) -> str:
    """Load one face of a font, and return the name that ReportLab knows it by."""
    if font in STANDARD_FONTS:
        return STANDARD_FONTS[font][bold]
    code = EMBEDDED_FONTS[font][bold]
    pdfmetrics.registerFont(TTFont(code, BytesIO(pymupdf_fonts.myfont(code))))
    return code
