#!/bin/sh
# Run across the hosts of a hostfile. Each needs this environment at the same path; only the first needs the data.
#   launch/hostfile.sh HOSTFILE RANKS train elman data.h5 --out run.h5
# MPIEXEC_FLAGS adds flags for your mpiexec.
hostfile=${1:?usage: hostfile.sh HOSTFILE RANKS COMMAND...}
ranks=${2:?usage: hostfile.sh HOSTFILE RANKS COMMAND...}
shift 2
exec mpiexec $MPIEXEC_FLAGS -hostfile "$hostfile" -n "$ranks" "$(command -v parallel-nn)" "$@"
