"""Gets the words of a scanned page by OCR. This needs the extra `ocr`, and runs in a child process only."""

import os

# ONNX Runtime reports to Microsoft by default. Only this stops it altogether, and it must be set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
