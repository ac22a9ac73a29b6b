#!/bin/bash
# Trains one model on a whole Slurm allocation. The arguments are those of `statgrove train`:
#
#   sbatch --nodes 4 --cpus-per-task 32 train.sbatch data/ --label y --model model.json
#
# The model's folder, or --state, must be one that every node sees. A job that is requeued, or submitted again after
# its time limit, resumes from there. Options of sbatch override the lines below. STATGROVE may name the program.
#
#SBATCH --job-name=statgrove
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Some releases of srun do not inherit the batch job's CPUs for each task. The job outlives any rank but rank 0, so one
# that dies must not take the others along.
srun ${SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"} --kill-on-bad-exit=0 --wait=0 \
    "${STATGROVE:-statgrove}" train --launcher slurm "$@"
