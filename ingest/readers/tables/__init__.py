"""CSV, workbooks and JSON Lines, as rows."""
