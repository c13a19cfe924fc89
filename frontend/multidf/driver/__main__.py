"""The image's entry point."""

import gc

from multidf.driver.startup import defer_unused_imports
from multidf.gateway import preface

preface.send()
# Nearly all that we allocate lives until the process ends.
gc.disable()
defer_unused_imports()

from multidf.driver.main import serve  # noqa: E402

serve()
