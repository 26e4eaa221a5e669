#!/usr/bin/env bash
#SBATCH --job-name=steptune-merge
#SBATCH --time=0:30:00
#SBATCH --open-mode=append
#
# The job that follows the array that `submit` makes. Its arguments: FOLDER STEPTUNE
set -eu
folder=$1 steptune=$2

# `submit` found no run in the folder, so --force can replace only an earlier attempt of this job.
exec "$steptune" merge "$folder"/shards/* --force -o "$folder"
