#!/bin/sh
# Run on this machine's cores under a plain mpiexec. `parallel-nn ... -n RANKS` does the same, and restarts a lost job.
#   launch/local.sh RANKS train elman digits --out run.h5
ranks=${1:?usage: local.sh RANKS COMMAND...}
shift
exec mpiexec -n "$ranks" parallel-nn "$@"
