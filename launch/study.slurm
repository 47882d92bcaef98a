#!/bin/sh
# A speed-up study within one Slurm allocation. Submitted again with the same folder, it goes on or adds rank counts.
#   sbatch --nodes 2 --ntasks 64 launch/study.slurm elman data.h5 --out study --ranks 1,2,4,8,16,32,64
# It takes whole nodes, since other jobs would disturb the times. Each rank is bound to a physical core, and every
# launch fills one node before the next, as `plan` assumes.
# SLURM_MPI_TYPE is pmi2 for MPICH, and pmix for Open MPI.
#SBATCH --job-name=parallel-nn-study
#SBATCH --exclusive
#SBATCH --threads-per-core=1

placing="--threads-per-core=1 --cpu-bind=cores --distribution=block:block,Pack"
exec parallel-nn study "$@" --launcher "srun --kill-on-bad-exit --mpi=${SLURM_MPI_TYPE:-pmi2} $placing"
