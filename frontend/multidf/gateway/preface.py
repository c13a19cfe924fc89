"""Opens the HTTP/2 connection before anything slow is imported. It must import nothing but `os`.

Some daemons give a frontend 10 s for its preface and 2 s more for its first settings. On a busy machine, the imports
can take longer. So both are sent at once, and the connection sends its real settings later.
"""

import os

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_EMPTY_SETTINGS = b"\0\0\0\x04\0\0\0\0\0"


def send(descriptor: int) -> None:
    os.write(descriptor, PREFACE + _EMPTY_SETTINGS)
