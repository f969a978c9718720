"""Gets the words of a scanned page by OCR. This needs the extra `ocr`, and runs in a child process only."""
