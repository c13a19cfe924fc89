"""`python -m multidf` is the multi-df command."""

import sys

from multidf.cli.main import main

sys.exit(main())
