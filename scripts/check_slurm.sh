#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, splits a run over four jobs there, and compares it with a local run.
# Needs root, Debian's slurm-wlm and munge, and this package with its `slurm` extra on PATH.
set -euo pipefail
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
daemons=()
trap 'kill "${daemons[@]}"; wait; rm -rf "$work"' EXIT

mkdir state spool
mungekey --create --keyfile munge.key
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" 2>munge.log &
daemons+=($!)

export SLURM_CONF="$work/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=43200
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
# Inside a job the plugin clears the SLURM_ variables, and srun would then not find this config.
mkdir bin
printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' "$SLURM_CONF" "$(command -v srun)" >bin/srun
chmod +x bin/srun
export PATH="$work/bin:$PATH"
sleep 1
slurmctld -D >slurmctld.log 2>&1 &
daemons+=($!)
slurmd -D >slurmd.log 2>&1 &
daemons+=($!)
timeout 60 bash -c 'until sinfo --noheader 2>/dev/null | grep -q idle; do sleep 1; done' || { tail ./*.log; exit 1; }

for place in local cluster; do
  rkhs-langevin init $place >/dev/null
  jobs=$([ $place = local ] && echo 1 || echo 4)
  echo "experiments: {a: {train: {algorithm: svrg, chains: 16, thin: 20, jobs: $jobs}}}" >$place/config/config.yaml
done
(cd local && snakemake train --cores 2 2>../local.log)
# This Slurm keeps no accounts, so jobs are followed with squeue.
(cd cluster && snakemake train --profile profiles/slurm --slurm-status-command squeue --slurm-no-account --retries 0 \
  --slurm-init-seconds-before-status-checks 3 --seconds-between-status-checks 2 2>../cluster.log) || {
  tail -n 30 cluster.log slurmd.log cluster/.snakemake/slurm_logs/*/*/*.log
  exit 1
}

test "$(grep -c "has been submitted" cluster.log)" -ge 7
python - <<'PYTHON'
import xarray as xr
import rkhs_langevin as rl

local, cluster = (rl.load(f"{place}/data/derived/a/train.nc") for place in ("local", "cluster"))
xr.testing.assert_allclose(local, cluster, rtol=0, atol=1e-12)
gap = float(abs(local["posterior"]["x"] - cluster["posterior"]["x"]).max())
print(f"Four Slurm jobs match the local run: the draws differ by at most {gap:.1e}.")
PYTHON
