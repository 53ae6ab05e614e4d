"""The same as `maritime-detr train`."""

import sys

from maritime_detr.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
