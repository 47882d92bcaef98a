#!/bin/sh
# Train under Slurm. Shortly before the time limit the job saves a checkpoint and puts itself back in the queue.
#   sbatch --ntasks 64 --time 4:00:00 launch/train.slurm elman data.h5 --out run.h5
# SLURM_MPI_TYPE is pmi2 for MPICH, and pmix for Open MPI.
#SBATCH --job-name=parallel-nn
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --kill-on-bad-exit --mpi="${SLURM_MPI_TYPE:-pmi2}" parallel-nn train "$@" --resume
status=$?
if [ $status -eq 75 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
