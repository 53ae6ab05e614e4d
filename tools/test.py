"""The same as `maritime-detr test`."""

import sys

from maritime_detr.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
