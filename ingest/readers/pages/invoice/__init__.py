"""Reads an invoice from the words of its pages, and checks whether its arithmetic proves the reading.

Start at `reader`. The package uses these words:

- A *figure* is a number as it is printed, and a *label* is the text that goes with it.
- A label's terms have *tags*, such as TOTAL and TAX. Together they give its figure a *role*, such as NET.
- An *item* is the rows of the table that belong together, and a *line* is what is read from them.
- The *totals* are all the amounts outside the items. Each is *stated* under a label.
- A *calculation* is one way from the lines to the total, and a *doubt* is something that the page says against it.
"""
