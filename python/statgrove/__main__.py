"""The statgrove command: the same C code as the executable's, with pyarrow at hand for Parquet."""

from __future__ import annotations

import ctypes as c
import os
import signal
import sys
from typing import NoReturn

from . import _parquet
from ._library import array_of, load


def main() -> NoReturn:
    # Undo what Python sets up, so that signals act as they do on the executable.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    commands = load("libstatgrove_commands.so")
    _parquet.register(commands)
    words = array_of(c.c_char_p, [*map(os.fsencode, sys.argv), None])
    code = commands.sg_cli_main(len(sys.argv), words, os.fsencode(_parquet.worker_program()))
    c.CDLL(None).fflush(None)
    os._exit(code)  # Python has nothing to save, and need not wait for pyarrow's threads.


if __name__ == "__main__":
    main()
