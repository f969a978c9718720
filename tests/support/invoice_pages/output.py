"""Turns a sheet into a PDF, a scan, or pages of words."""

import re
import time
from io import BytesIO
from random import Random
from unicodedata import normalize

import pypdfium2
from PIL import Image, ImageChops, ImageFilter
from reportlab.pdfgen.canvas import Canvas

from ingest.readers.pages.words import Box, Page, Word
from tests.support.invoice_pages.sheet import Sheet


def as_pdf(sheet: Sheet, drawing_order: str) -> bytes:
    file = BytesIO()
    # `invariant` leaves out the time and the random id.
    canvas = Canvas(file, pagesize=(sheet.width, sheet.height), invariant=True, pageCompression=False)
    texts = sorted(sheet.texts, key=lambda text: text.left) if drawing_order == "columns" else sheet.texts
    for page in range(1, sheet.page_count + 1):
        canvas.setLineWidth(0.5)
        canvas.setFillGray(0.9)
        for _, box, is_filled in (shape for shape in sheet.shapes if shape.page == page):
            canvas.rect(box.left, sheet.height - box.bottom, box.width, box.height, not is_filled, is_filled)
        canvas.setFillGray(0)
        for text in (text for text in texts if text.page == page):
            canvas.setFont(text.face, text.size)
            canvas.drawString(text.left, sheet.height - text.baseline, text.cell.text)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def as_pages(sheet: Sheet) -> list[Page]:
    pages = [Page([]) for _ in range(sheet.page_count)]
    for text in sheet.texts:
        for word in re.finditer(r"\S+", text.cell.text):
            box = text.box(*word.span())
            shown_at = Box(*(edge / whole for edge, whole in zip(box, (sheet.width, sheet.height) * 2, strict=True)))
            pages[text.page - 1].words.append(Word(normalize("NFKC", word[0]), box, shown_at))
    return pages


def as_scan(pdf: bytes, format: str, skew: float, turns: int, noise: float, dpi: int, random: Random) -> bytes:
    with pypdfium2.PdfDocument(pdf) as document:
        if len(document) > 1 and format not in ("TIFF", "PDF"):
            raise ValueError(f"A {format} holds one page, but this invoice has {len(document)}. Use TIFF or PDF")
        images = [page.render(scale=dpi / 72, grayscale=True).to_pil().convert("L") for page in document]
    first, *others = (_spoil(image, skew, turns, noise, random) for image in images)
    options = {
        "PNG": {"compress_level": 1},
        "JPEG": {"quality": 75},
        # Not compressed, because libtiff pads with bytes that differ from run to run.
        "TIFF": {"save_all": True, "append_images": others},
        "PDF": {"save_all": True, "append_images": others, "creationDate": time.gmtime(0), "modDate": time.gmtime(0)},
    }
    file = BytesIO()
    first.save(file, format, dpi=(dpi, dpi), **options[format])
    return file.getvalue()


def _spoil(image: Image.Image, skew: float, turns: int, noise: float, random: Random) -> Image.Image:
    image = image.rotate(-skew, Image.Resampling.BILINEAR, expand=True, fillcolor=255).rotate(-90 * turns, expand=True)
    if not noise:
        return image
    # Pillow's own noise cannot be seeded.
    grain = Image.frombytes("L", image.size, random.randbytes(image.width * image.height))
    faded = image.filter(ImageFilter.GaussianBlur(noise)).point(lambda gray: 60 * noise + gray * (1 - 0.3 * noise))
    return ImageChops.add(faded, grain.point(lambda gray: gray * noise * 0.5), offset=round(-64 * noise))
