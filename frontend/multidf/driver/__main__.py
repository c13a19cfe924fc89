"""The image's entry point."""

import gc

# Nearly all that we allocate lives until the process ends.
gc.disable()

from multidf.driver.main import serve  # noqa: E402

serve()
