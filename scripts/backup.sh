#!/bin/sh
# Backs a store up into a folder, also while it is in use. Restores the backup as a drill, and only then removes
# all but the latest 14, or --keep N. Installed as statgrove-backup.
#   scripts/backup.sh STORE FOLDER [--keep N] [--json]
here=$(dirname "$(readlink -f "$0")")
PATH=$here:$here/../build:$PATH
exec "${SG_EXECUTABLE:-statgrove}" store backup --keep 14 "$@"
