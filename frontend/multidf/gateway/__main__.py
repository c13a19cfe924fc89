"""The image's entry point. Each step comes before the imports that it makes faster."""

import gc

from multidf.gateway import bundle


def _start() -> None:
    # Nearly all that we allocate lives until the process ends.
    gc.disable()
    bundle.install()
    from multidf.gateway import preface

    preface.send(1)
    from multidf.gateway import records, startup

    records.install()
    startup.import_libraries()
    from multidf.gateway.main import serve

    serve()


_start()
