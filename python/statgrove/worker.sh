#!/bin/sh
# Starts this package's statgrove command in the Python that started the job, so that workers can read Parquet.
exec "${SG_PYTHON:?}" -c 'import sys; sys.path[0] = sys.argv.pop(1); from statgrove.__main__ import main; main()' \
    "${0%/*}/.." "$@"
