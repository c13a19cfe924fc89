"""Where the command keeps what it has built or fetched."""

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    usual = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual) / "multi-df"
