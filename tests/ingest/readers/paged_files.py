"""Builds small PDFs and scans."""

import io
import zlib

import pypdfium2
from PIL import Image
from pypdf import PdfReader, PdfWriter

HELVETICA = "/Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding"
# Covers the page with the PDF's image.
PICTURE = "q 300 0 0 200 0 0 cm /Picture Do Q"


def text(words, x=20, y=170, size=11, style=""):
    """Return the PDF operators that print a line."""
    return f"q BT /Font {size} Tf {style} {x} {y} Td ({words}) Tj ET Q"


def pdf_of(*contents, font=HELVETICA, picture=None, picture_size=None, size=(300, 200), page="", catalog=""):
    """Build a PDF with a page for each content stream. The pages inherit their size."""
    picture = picture or Image.new("L", (1, 1))
    width, height = picture_size or picture.size
    resources = "/Resources << /Font << /Font 3 0 R >> /XObject << /Picture 4 0 R >> >>"
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>".encode(),
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} /MediaBox [0 0 {size[0]} {size[1]}] >>".encode(),
        f"<< /Type /Font {font} >>".encode(),
        _stream(
            picture.tobytes(),
            f"/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceGray /BitsPerComponent 8",
        ),
    ]
    for content in contents:
        objects.append(f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R {resources} {page} >>".encode())
        objects.append(_stream(content.encode("cp1252")))
    body, table = b"%PDF-1.7\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, each)
    return body + table + b"trailer\n<< /Root 1 0 R /Size %d >>\nstartxref\n%d\n%%%%EOF" % (len(objects) + 1, len(body))


def _stream(content, entries=""):
    packed = zlib.compress(content)
    return b"<< %b /Filter /FlateDecode /Length %d >>\nstream\n%b\nendstream" % (entries.encode(), len(packed), packed)


def encrypted(content, password, algorithm=None):
    writer, saved = PdfWriter(clone_from=PdfReader(io.BytesIO(content))), io.BytesIO()
    writer.encrypt(password, owner_password="owner", algorithm=algorithm)
    writer.write(saved)
    return saved.getvalue()


def scan_of(content, size=(300, 200)):
    """Print a content stream at 144 dpi."""
    with pypdfium2.PdfDocument(pdf_of(content, size=size)) as pdf:
        return pdf[0].render(scale=2, grayscale=True).to_pil().copy()


def file_of(format, image, *more_images, **options):
    saved = io.BytesIO()
    image.save(saved, format, **options, **({"save_all": True, "append_images": more_images} if more_images else {}))
    return saved.getvalue()


def texts_of(page):
    """List a page's words by rows."""
    rows = []
    for word in sorted(page.words, key=lambda word: word.box.center_y):
        if not rows or word.box.center_y - rows[-1][0].box.center_y > word.box.height / 4:
            rows.append([])
        rows[-1].append(word)
    return [" ".join(word.text for word in sorted(row, key=lambda word: word.box.left)) for row in rows]
