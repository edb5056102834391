#!/usr/bin/env bash
# Lends a job's cores and GPUs to a lab until that has no more work for them. The arguments are
# those of `farm agent`:
#   sbatch --array=1-8 --gpus=1 farm-agent.sbatch --url ~/agent.url --suite cts=~/cts
# FARM names the program if that is not in PATH, and FARM_IDLE the time to wait for work.
#
#SBATCH --job-name=farm-agent
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
set -euo pipefail

# On the node's own disk, since jobs share the home folder. So are the drivers' caches.
state=$(mktemp -d "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/farm-${SLURM_JOB_ID:?start this with sbatch}.XXXXXX")
trap 'rm -rf "$state"' EXIT
export XDG_CACHE_HOME=$state/cache CUDA_CACHE_PATH=$state/cache/cuda

# Slurm names the granted GPUs in the variables that drivers read, but sets none if it grants none.
gpus=${SLURM_GPUS_ON_NODE:-0}
if ((gpus == 0)); then
    export CUDA_VISIBLE_DEVICES='' ROCR_VISIBLE_DEVICES=''
fi

# The agent counts the cores that it may run on. Where Slurm does not confine a job, those are all
# of the node's, so it is told its share, unless the arguments do that.
declare -a jobs=()
if (($(env -u OMP_NUM_THREADS nproc) > SLURM_CPUS_ON_NODE)) && [[ " $*" != *\ @(-j|--jobs)* ]]; then
    slots=$SLURM_CPUS_ON_NODE
    if ((gpus > 0)); then
        # The GPUs share the cores, and more than four processes make a GPU no faster.
        slots=$((slots / gpus))
        slots=$((slots < 1 ? 1 : slots > 4 ? 4 : slots))
    fi
    jobs=(--jobs "$slots")
fi

"${FARM:-farm}" agent --name "${SLURMD_NODENAME%%.*}-$SLURM_JOB_ID" --state "$state" \
    --exit-when-idle="${FARM_IDLE:-2m}" "${jobs[@]}" "$@" &
agent=$!

# The warning before the time limit lets the running tests end; at the limit they are given back.
trap 'kill -TERM $agent 2>/dev/null || true' USR1 TERM
while kill -0 $agent 2>/dev/null; do
    wait $agent || true
done
wait $agent
