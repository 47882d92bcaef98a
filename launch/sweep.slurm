#!/bin/sh
# Search for settings under Slurm. Shortly before the time limit the job puts itself back in the queue, and then goes on
# from its finished trainings. Do not pass --overwrite, which would start anew each time.
#   sbatch --ntasks 256 --time 1:00:00 launch/sweep.slurm elman data.h5 --out search --trials 500
# SLURM_MPI_TYPE is pmi2 for MPICH, and pmix for Open MPI.
#SBATCH --job-name=parallel-nn-sweep
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --kill-on-bad-exit --mpi="${SLURM_MPI_TYPE:-pmi2}" parallel-nn sweep "$@"
status=$?
if [ $status -eq 75 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
