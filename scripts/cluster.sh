#!/bin/sh
# Runs a cluster on this machine, or over ssh on the hosts of a file. Installed as statgrove-cluster.
#   scripts/cluster.sh up [HOSTS-FILE] | scale [N] | restart | rotate-key | down | status | logs      see --help
here=$(dirname "$(readlink -f "$0")")
PATH=$here:$here/../build:$PATH
exec "${SG_EXECUTABLE:-statgrove}" cluster "$@"
