"""Reads XLS, XLSB and ODS. python-calamine reads the values, and a module for each format adds what it omits."""
