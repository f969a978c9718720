#!/usr/bin/env python
from ingest.cli import main

if __name__ == "__main__":
    main()
