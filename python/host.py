"""What kzoo runs to load Python files. It uses the package beside it, whichever is installed."""

import os
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    from kzoo._host import main

    sys.exit(main(sys.argv[1:]))
