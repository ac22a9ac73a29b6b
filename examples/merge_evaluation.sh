#!/bin/sh
# Merges one evaluation from several files of scored rows, each read by a process of its own.
#
#     examples/merge_evaluation.sh ENDPOINT part-0.csv part-1.csv ...
#
# A file has the columns prediction (from 0 to 1), label and perhaps weight. The updates could as well run on
# other machines. Each names its shard, so running one again, after a crash or in doubt, changes nothing.
set -eu
endpoint=$1
shift
container="evaluation-$(date +%s)-$$"

metric() {
    statgrove metric "$@" --coordinator "$endpoint" --container "$container"
}
trap 'statgrove stats drop "$container" --coordinator "$endpoint" >/dev/null' EXIT

metric create auc --num-thresholds 1000 >/dev/null
metric create brier mean_squared_error >/dev/null
metric create recall recall_at_thresholds --thresholds 0.5 >/dev/null

shard=0
for file in "$@"; do
    metric update --shard "$shard" --input "$file" >/dev/null &
    shard=$((shard + 1))
done
wait

# If an update failed, this names its shard.
metric wait auc --shards "$shard" >/dev/null
metric flush --all
