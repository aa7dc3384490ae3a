"""`python -m riata` is the same as `riata`."""

import sys

from riata.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
