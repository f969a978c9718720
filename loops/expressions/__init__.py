"""`{{ ... }}` expressions. Jinja parses them; what runs is a tree of plain Python closures over plain data."""
