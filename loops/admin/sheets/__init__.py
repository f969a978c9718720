"""Any JSON value as labelled fields and tables, to read or to correct."""
