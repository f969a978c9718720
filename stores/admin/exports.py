"""Builds the responses that download entries as CSV or XLSX."""

from tempfile import TemporaryFile

from django.db.models import QuerySet
from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from common.values.cells import csv_chunks, write_workbook
from stores.exports import export_rows
from stores.models import Entry


def csv_export(entries: QuerySet[Entry], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv")}
    return StreamingHttpResponse(
        csv_chunks(export_rows(entries)), content_type="text/csv; charset=utf-8", headers=headers
    )


def xlsx_export(entries: QuerySet[Entry], name: str) -> FileResponse:
    """Build a workbook in a temporary file, since it cannot be streamed, and send it. May raise DoesNotFit."""
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    try:
        write_workbook(export_rows(entries), file)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"{name}.xlsx")
