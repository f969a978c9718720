#!/usr/bin/env python
from lineloop.cli import main

if __name__ == "__main__":
    main()
