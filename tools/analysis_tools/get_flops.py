"""The same as `maritime-detr flops`."""

import sys

from maritime_detr.cli import main

if __name__ == "__main__":
    sys.exit(main(["flops", *sys.argv[1:]]))
