"""Which words a PDF or an image gives, and which files are refused."""

import io

import pytest
from PIL import ExifTags, Image, ImageChops, ImageOps, ImageStat

from ingest.readers.pages.sources import child, files, limits
from ingest.readers.pages.sources.child import read_pages, read_text_layers, render_page
from ingest.readers.pages.words import Page
from ingest.readers.processes.child import Refused
from ingest.readers.reading import UnreadableDocument
from tests.ingest.readers.paged_files import PICTURE, encrypted, file_of, pdf_of, scan_of, text, texts_of

TOTAL = text("Total 119.00")
ROWS = ["Größe à côté 1.234,56 €", "Peça número 69 £9.60", "12 345 678"]
# The last row has three cells, with only a rule between them.
CELLS = [
    text("12", 20, 130),
    text("345", 35, 130),
    text("678", 56, 130),
    "0.5 w 33.6 120 m 33.6 146 l 54.7 120 m 54.7 146 l S",
]
LETTER = " ".join([text(ROWS[0]), text(ROWS[1], y=152), *CELLS])


def refusal(content):
    with pytest.raises(UnreadableDocument) as raised:
        read_pages(content)
    return str(raised.value)


def test_a_text_layer_is_read_and_a_blank_page_is_no_scan():
    first, blank, ruled = read_pages(pdf_of(TOTAL, "", "20 20 m 280 20 l S"))
    assert (texts_of(first), first.is_scanned, blank, ruled) == (["Total 119.00"], False, Page([]), Page([]))


def test_letters_that_are_placed_one_by_one_in_a_dense_column_still_make_words():
    letters = [text(digit, 20 + 6.1 * at, 190 - 7 * row) for row in range(26) for at, digit in enumerate("1234")]
    # With more gaps across the page than down it, pdfium takes this for vertical writing.
    [page] = read_pages(pdf_of(" ".join([*letters, text("5", 280, 8)])))
    assert {word.text for word in page.words} == {"1234", "5"}


def test_text_that_nobody_sees_is_left_out():
    hidden = [
        text("invisible", style="3 Tr"),
        text("white", y=140, style="1 g"),
        text("covered", y=120) + " q 1 g 10 110 100 25 re f Q",
        "q 0 0 5 5 re W n " + text("clipped", y=100) + " Q",
        text("outside", y=300),
    ]
    seen = ["10 70 100 20 re f " + text("inverse", y=76, style="1 g"), text("pale - .", y=50, size=6, style="0.7 g")]
    [page] = read_pages(pdf_of(" ".join([TOTAL, *hidden, *seen])))
    assert texts_of(page) == ["Total 119.00", "inverse", "pale - ."]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_and_cropped_page_keeps_its_words(degrees):
    [page] = read_pages(pdf_of(TOTAL, page=f"/Rotate {degrees} /CropBox [10 50 200 190]"))
    assert texts_of(page) == ["Total 119.00"]


def test_a_filled_form_field_is_text():
    field = "<< /Type /Annot /Subtype /Widget /FT /Tx /T (number) /V (A-17) /DA (/Font 11 Tf) /Rect [20 800 120 820] >>"
    form = "/AcroForm << /Fields [] /NeedAppearances true /DR << /Font << /Font 3 0 R >> >> >>"
    [page] = read_pages(pdf_of(TOTAL, size=(595, 842), page=f"/Annots [{field}]", catalog=form))
    assert texts_of(page) == ["A-17", "Total 119.00"]


def test_pages_whose_text_layer_is_not_what_they_show_are_left_to_ocr():
    contents = {
        "bare": PICTURE,
        "stamped": f"{PICTURE} {text('Scanned', y=5, size=7)}",
        "with invisible text": f"{PICTURE} {text(ROWS[0], style='3 Tr')}",
        "with text under the image": f"{text(ROWS[0])} {PICTURE}",
        "overprinted": f"{text('119.00')} q 1 g 10 160 100 25 re f Q {text('911.00')}",
        "slanted": f"0.98 0.17 -0.17 0.98 30 -40 cm {TOTAL}",
        "drawn": " ".join(f"{20 + 5 * step} 100 3 8 re f" for step in range(50)),
    }
    pages = read_text_layers(pdf_of(*contents.values(), picture=scan_of(LETTER)))
    assert dict(zip(contents, pages, strict=True)) == dict.fromkeys(contents)


def test_a_font_without_a_unicode_map_is_left_to_ocr():
    font = "/Subtype /Type1 /BaseFont /Helvetica /Encoding << /Differences [65 /g1 /g2 /g3] >>"
    assert read_text_layers(pdf_of(text("ABC CAB"), font=font)) == [None]


def test_a_letterhead_is_no_scan():
    [page] = read_text_layers(pdf_of(f"{PICTURE} {LETTER}", picture=scan_of(text("Acme Ltd", y=20))))
    assert texts_of(page)[:2] == ROWS[:2]


def test_only_a_pdf_that_needs_a_password_is_refused():
    assert texts_of(read_pages(encrypted(pdf_of(TOTAL), ""))[0]) == ["Total 119.00"]
    assert refusal(encrypted(pdf_of(TOTAL), "secret")) == "The PDF is encrypted. Save it without a password."


def test_the_words_of_all_pages_count_towards_their_limit(monkeypatch):
    # At its real size, this limit would take the test many seconds.
    monkeypatch.setattr(limits, "MAX_WORDS", 4)
    assert len(files.read_text_layers(pdf_of(TOTAL, TOTAL), is_pdf=True)) == 2
    with pytest.raises(Refused, match="more than 4 words"):
        files.read_text_layers(pdf_of(TOTAL, TOTAL, text("5")), is_pdf=True)


def test_damaged_files_are_refused():
    assert "cut short or damaged" in refusal(pdf_of(TOTAL)[:60])
    assert "cut short or damaged" in refusal(file_of("PNG", scan_of(LETTER))[:500])
    assert "no PNG, JPEG or TIFF" in refusal(file_of("GIF", scan_of(LETTER)))


def test_without_the_extra_a_scan_is_refused_with_what_to_install(monkeypatch):
    monkeypatch.setattr(child, "find_spec", lambda name: None)
    message = refusal(pdf_of(TOTAL, PICTURE))
    assert message.startswith("Page 2 is a scan") and "lineloop[ocr]" in message
    assert len(read_pages(pdf_of(TOTAL))) == 1


def turned_by_exif(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return lambda scan: file_of(format, scan.rotate(90, expand=True), exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        turned_by_exif("JPEG"),
        turned_by_exif("TIFF"),
        lambda scan: file_of("PNG", scan.convert("I").point(lambda shade: shade * 200 + 2000).convert("I;16")),
        lambda scan: file_of("PNG", Image.merge("LA", [Image.new("L", scan.size), ImageOps.invert(scan)])),
        lambda scan: file_of(
            "TIFF", scan.resize((600, 200)).convert("1", dither=None), dpi=(200, 100), compression="group4"
        ),
        lambda scan: file_of("JPEG", scan.convert("CMYK")),
    ],
    ids=["turned JPEG", "turned TIFF", "16 bits", "transparent", "fax", "CMYK"],
)
def test_an_image_is_opened_as_a_viewer_shows_it(save):
    scan = scan_of("10 120 120 70 re f")
    shown = Image.open(io.BytesIO(render_page(save(scan), 1, 1000))).convert("L")
    assert shown.size == scan.size
    assert ImageStat.Stat(ImageChops.difference(shown, scan)).mean[0] < 3


def test_ocr_reads_turned_and_skewed_pages_and_says_where_their_words_are_shown():
    scan = scan_of(LETTER)
    images = [scan.rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=255) for degrees in (3, 90, 176, 270)]
    *pages, blank = read_pages(file_of("TIFF", *images, Image.new("L", (60, 40), 255)))
    assert ([texts_of(page) for page in pages], blank) == ([ROWS] * 4, Page([], is_scanned=True))
    [printed] = read_pages(pdf_of(LETTER))
    left, top, right, bottom = next(word.shown_at for word in printed.words if word.text == "1.234,56")
    # The second page lies on its left side.
    shown_at = next(word.shown_at for word in pages[1].words if word.text == "1.234,56")
    assert shown_at == pytest.approx((top, 1 - right, bottom, 1 - left), abs=0.015)


def test_a_scanned_page_of_a_pdf_is_read_by_ocr_whatever_its_hidden_text_says(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    content = pdf_of(TOTAL, f"{PICTURE} {text('Total 911.00', style='3 Tr')}", picture=scan_of(TOTAL))
    pages = [(texts_of(page), page.is_scanned) for page in read_pages(content)]
    assert pages == [(["Total 119.00"], False), (["Total 119.00"], True)]
    # With its telemetry on, ONNX Runtime would have saved a device id.
    assert list(tmp_path.iterdir()) == []
