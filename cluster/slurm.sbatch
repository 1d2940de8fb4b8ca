#!/bin/bash
# A search on the nodes of a SLURM job. With tripletune's environment active:
#
#     sbatch cluster/slurm.sbatch auto --data answers.csv --out runs/mine
#
# The arguments are those of `tripletune run`. Options before this file's name replace the ones
# below, as in `sbatch --nodes=4 --gpus-per-node=2 --mem=64G`. Memory is not set below, because
# SLURM accepts only one of --mem, --mem-per-cpu and --mem-per-gpu. docs/cluster.md has the rest.
#
#SBATCH --job-name=tripletune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
# The search goes on if a node other than the first fails.
#SBATCH --no-kill
# A minute or two before the time limit, the search saves its tables and stops. Submit it again to
# resume. With a --timeout well below the limit, it ends with a model and a report instead.
#SBATCH --signal=B:TERM@60

exec "${TRIPLETUNE_PYTHON:-python}" -u -m search.run --address slurm "$@"
