"""`python -m tracing`, the same as the `tracing` command."""

import sys

from tracing.cli import main

if __name__ == "__main__":
    sys.exit(main())
