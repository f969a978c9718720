"""Binary formats are recognised by their signatures, and text never is."""

import gzip
import io
import wave

import pytest
from PIL import Image
from puremagic.main import magic_header_array

from ingest.readers.signatures import detect_file_type
from tests.ingest.readers.invoices import CII, pdf
from tests.ingest.readers.support import read, refusal


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("header", ["BM", "MZ", "ID3", "GIF", "PK", "RIFF", "I I", "II*", "MM", "%PDF", "ÿØ"])
def test_a_table_that_starts_like_a_signature_is_read(header, encoding):
    content = f"{header},name\nA,Müsli\nB,Tea\n".encode(encoding)
    assert read(content).items == [{header: "A", "name": "Müsli"}, {header: "B", "name": "Tea"}]


def test_a_stray_nul_or_a_dos_end_of_file_does_not_make_a_table_binary():
    assert read(b"RIFF,name\nA,T\0ea\nB,Oil\n\x1a", encoding="utf-8").column("RIFF") == ["A", "B"]


def test_no_signature_that_is_printable_text_makes_a_text_file_binary():
    texts = [
        b" " * signature.offset + signature.byte_match + b",name\nA,Tea\n"
        for signature in magic_header_array
        if signature.byte_match.decode("latin-1").isprintable()
    ]
    assert len(texts) > 100
    assert [text for text in texts if detect_file_type(text)] == []


@pytest.mark.parametrize("format", ["GIF", "WEBP", "AVIF"])
def test_an_image_of_another_format_is_refused_as_an_image(format):
    file = io.BytesIO()
    Image.new("RGB", (300, 200), "white").save(file, format)
    assert "no PNG, JPEG or TIFF" in refusal(file.getvalue())


@pytest.mark.parametrize("size", [0x18, 0x1C, 0x20, 0x24])
def test_a_photo_from_a_phone_is_refused_as_an_image(size):
    assert "no PNG, JPEG or TIFF" in refusal(size.to_bytes(4) + b"ftypheic\0\0\0\0mif1heic" + bytes(40))


def test_a_sound_file_is_not_called_an_image_although_it_starts_like_webp():
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(100))
    assert "binary" in refusal(file.getvalue())


def test_a_compressed_table_is_refused_as_gzip():
    assert "gzip" in refusal(gzip.compress(b"sku,price\nA,1\n"))


@pytest.mark.parametrize("prefix", [b"\xef\xbb\xbf", b"\r\n", b"Content-Type: application/pdf\r\n\r\n"])
def test_a_pdf_with_bytes_before_its_header_is_read(prefix):
    assert read(prefix + pdf({"factur-x.xml": CII})).format == "facturx"
