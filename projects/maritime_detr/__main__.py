"""`python -m maritime_detr`, which is also how torchrun starts the command."""

import sys

from .cli import main

sys.exit(main())
