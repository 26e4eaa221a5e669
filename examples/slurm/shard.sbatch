#!/usr/bin/env bash
#SBATCH --job-name=steptune
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#
# One task of the array that `submit` makes. Its arguments: SHARDS FOLDER STEPTUNE run|tune SWEEP...
set -u
shard=$SLURM_ARRAY_TASK_ID/$1
folder=$2/shards/$SLURM_ARRAY_TASK_ID
shift 2

count_lines() {
    cat -- "$folder"/*.jsonl 2>/dev/null | wc -l
}
lines_before=$(count_lines)

# Near the time limit Slurm sends USR1 to this shell alone. On preemption and on scancel it sends
# TERM to steptune as well, and decides by itself whether the task runs again; the shell has only to
# outlive steptune, which is writing its files.
is_out_of_time=false
trap 'is_out_of_time=true; kill -TERM $!' USR1
trap : TERM

# A shell runs its traps only between commands, or in `wait`, which then returns early.
"$@" --shard "$shard" --resume -o "$folder" &
steptune=$!
while kill -0 "$steptune" 2>/dev/null; do
    wait "$steptune"
done
wait "$steptune"
status=$?

if $is_out_of_time && ((status == 128 + 15)); then
    if (($(count_lines) > lines_before)); then
        echo "the time limit is near: requeueing shard $shard"
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    else
        echo "shard $shard finished nothing within its time limit; submit it with a longer --time"
    fi
fi
exit "$status"
