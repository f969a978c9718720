"""Compares the text layer of a PDF page with what the page shows. Call this in a child process only.

The two can differ: text may be invisible, white on white or covered, its font may not say which letters it draws, and
a scan may carry a few words of real text, such as a stamp.
"""

import math
import unicodedata

import pypdfium2
from PIL import Image, ImageChops, ImageFilter
from pypdfium2 import raw

from ingest.readers.pages.sources import limits
from ingest.readers.pages.sources.text_layer import read_words
from ingest.readers.pages.words import Word

_INVISIBLE_MODES = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
# Control characters, those for private use, and unassigned ones.
_MEANINGLESS_CATEGORIES = ("Cc", "Co", "Cn")
# A few meaningless characters are normal: bullets, icons and barcodes.
_MAX_MEANINGLESS_SHARE = 0.15
_CHARACTERS_OF_A_LONG_WORD = 10
_MAX_PIXELS = 4_000_000
# Differences between shades of grey, out of 255: the least that a person notices, and that of an edge of ink.
_NOTICEABLE, _SHARP = 16, 64
# A stamp, or the header and footer that a browser prints, has fewer words than this.
_FEW_WORDS = 30
# A letter that is drawn as a shape has about 20 segments.
_SEGMENTS_OF_A_WORD, _SEGMENTS_OF_A_PARAGRAPH = 100, 3_000


def read_visible_words(page: pypdfium2.PdfPage) -> list[Word] | None:
    """Return the words that a person sees, or None if only OCR can get them. The page's text is hidden afterwards."""
    objects = list(page.get_objects())
    texts = [each for each in objects if each.type == raw.FPDF_PAGEOBJ_TEXT]
    # This is how scanners add their own OCR.
    _hide([text for text in texts if raw.FPDFTextObj_GetTextRenderMode(text) in _INVISIBLE_MODES])
    if _is_garbled(page):
        return None
    image_share = sum(_area(each) for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE) / _page_area(page)
    segments = sum(raw.FPDFPath_CountSegments(each) for each in objects if each.type == raw.FPDF_PAGEOBJ_PATH)
    words = read_words(page)
    if image_share and not words:
        return None
    whole = _render(page)
    _hide(texts)
    background = _render(page)
    text_ink = ImageChops.difference(whole, background)
    if not (words := [word for word in words if _leaves_ink(word, text_ink)]):
        # Text that runs at a slant has ink, but gives no words.
        return None if image_share or segments > _SEGMENTS_OF_A_WORD or _has_ink(text_ink) else []
    if _has_overprinted_figures(words):
        return None
    has_picture = image_share > 0.15 or segments > _SEGMENTS_OF_A_PARAGRAPH
    may_be_scan = image_share > 0.7 or (has_picture and len(words) < _FEW_WORDS)
    # A letterhead fills the page too, but has less on it than the letter.
    return None if may_be_scan and _detail(background) > 2 * _detail(text_ink) else words


def _hide(objects: list[pypdfium2.PdfObject]) -> None:
    """Take objects out of both the page's image and its text layer."""
    for each in objects:
        raw.FPDFPageObj_SetIsActive(each, False)


def _is_garbled(page: pypdfium2.PdfPage) -> bool:
    """Tell whether much of the text is in fonts that do not say which characters they draw."""
    text_page, meaningless, total = page.get_textpage(), 0, 0
    # A page with millions of characters is refused before they are read.
    limits.check_word_count(text_page.count_chars() // _CHARACTERS_OF_A_LONG_WORD)
    for index in range(text_page.count_chars()):
        character = chr(raw.FPDFText_GetUnicode(text_page, index))
        is_unmapped = raw.FPDFText_HasUnicodeMapError(text_page, index) == 1 or character == "\ufffd"
        if is_unmapped or not character.isspace():
            total += 1
            meaningless += is_unmapped or unicodedata.category(character) in _MEANINGLESS_CATEGORIES
    return meaningless > _MAX_MEANINGLESS_SHARE * total


def _page_area(page: pypdfium2.PdfPage) -> float:
    return math.prod(page.get_size())


def _area(image: pypdfium2.PdfObject) -> float:
    """Return the area that an image covers. It is a unit square, scaled by its matrix and those of its containers."""
    matrix = image.get_matrix()
    return abs(matrix.a * matrix.d - matrix.b * matrix.c) * (_area(image.container) if image.container else 1)


def _render(page: pypdfium2.PdfPage) -> Image.Image:
    return page.render(scale=min(math.sqrt(_MAX_PIXELS / _page_area(page)), 1), grayscale=True).to_pil()


def _leaves_ink(word: Word, text_ink: Image.Image) -> bool:
    box, (width, height) = word.shown_at, text_ink.size
    # The edges of the box may have ink of its neighbours. But they are the only place where punctuation has any.
    inset = min(box.width * width, box.height * height) / 4 if any(map(str.isalnum, word.text)) else 0
    left, top = math.floor(box.left * width + inset), math.floor(box.top * height + inset)
    right, bottom = math.ceil(box.right * width - inset), math.ceil(box.bottom * height - inset)
    return _has_ink(text_ink.crop((left, top, right, bottom)))


def _has_ink(text_ink: Image.Image) -> bool:
    return any(text_ink.histogram()[_NOTICEABLE:])


def _has_overprinted_figures(words: list[Word]) -> bool:
    """Tell whether two figures stand in one place. A PDF editor covers the old one, and so only the image can tell."""
    figures = sorted((word for word in words if any(map(str.isdigit, word.text))), key=lambda word: word.box.center_y)
    for index, (text, box, _) in enumerate(figures):
        for other in (figures[at] for at in range(index + 1, len(figures))):
            if other.box.center_y - box.center_y > min(box.height, other.box.height) / 3:
                break
            if other.text != text and box.horizontal_overlap(other.box) > 0.7 * min(box.width, other.box.width):
                return True
    return False


def _detail(image: Image.Image) -> int:
    """Count the pixels on sharp edges. Text has many, and a tint or a photograph has few."""
    edges = image.filter(ImageFilter.FIND_EDGES).crop((1, 1, image.width - 1, image.height - 1))
    return sum(edges.histogram()[_SHARP:])
