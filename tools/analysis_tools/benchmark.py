"""The same as `maritime-detr benchmark`."""

import sys

from maritime_detr.cli import main

if __name__ == "__main__":
    sys.exit(main(["benchmark", *sys.argv[1:]]))
