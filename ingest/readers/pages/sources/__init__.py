"""Gets the words of a file, with their positions: from the text layer of a PDF, or by OCR."""
