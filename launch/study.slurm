#!/bin/sh
# A speed-up study within one Slurm allocation. Submitted again with the same folder, it goes on or adds rank counts.
#   sbatch --ntasks 64 --exclusive launch/study.slurm elman data.h5 --out study --ranks 1,2,4,8,16,32,64
# SLURM_MPI_TYPE is pmi2 for MPICH, and pmix for Open MPI.
#SBATCH --job-name=parallel-nn-study

exec parallel-nn study "$@" --launcher "srun --kill-on-bad-exit --mpi=${SLURM_MPI_TYPE:-pmi2}"
