#!/bin/sh
# Train under Slurm. Shortly before the time limit the job saves a checkpoint and puts itself back in the queue.
#   sbatch --nodes 2 --ntasks 64 --time 4:00:00 launch/train.slurm elman data.h5 --out run.h5
# Give the nodes that `plan` printed. Each rank is bound to a physical core, and they fill one node before the next.
# SLURM_MPI_TYPE is pmi2 for MPICH, and pmix for Open MPI. PARALLEL_NN_REQUEUES is the most requeues; the default is 20.
#SBATCH --job-name=parallel-nn
#SBATCH --threads-per-core=1
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

srun --kill-on-bad-exit --mpi="${SLURM_MPI_TYPE:-pmi2}" \
    --threads-per-core=1 --cpu-bind=cores --distribution=block:block,Pack parallel-nn train "$@" --resume
status=$?
if [ $status -eq 75 ]; then
    if [ "${SLURM_RESTART_COUNT:-0}" -lt "${PARALLEL_NN_REQUEUES:-20}" ]; then
        scontrol requeue "$SLURM_JOB_ID"
    else
        echo "Not requeued after ${SLURM_RESTART_COUNT:-0} restarts. Submit it again to go on from the checkpoint." >&2
    fi
fi
exit $status
