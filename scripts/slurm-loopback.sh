#!/bin/bash
# A real SLURM with two nodes of two cores each, all on 127.0.0.1, to test against.
# It needs root, and Debian's slurm-wlm and munge.
#
#   eval "$(scripts/slurm-loopback.sh start)"     # sets SLURM_CONF
#   quenched run demo --site slurm-loopback
#   scripts/slurm-loopback.sh stop                # the cluster that SLURM_CONF names
#
# Every start picks its own directory and free ports, so clusters can run side by side.
# Memory is accounted, as on most real clusters. Partition `main` is the default, `gpu` has the
# same nodes with two pretended GPUs each, and `short` allows one minute. Each of the odd nodes
# below has a partition of its name. The folders under `wrappers`, beside slurm.conf, go in front
# of PATH to imitate a site's own commands: see slurm-wrapper.sh.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

four_cores="Sockets=1 CoresPerSocket=4 ThreadsPerCore=2"
declare -A nodes=(
    [n1]="CPUs=2 RealMemory=4000 Gres=gpu:2"
    [n2]="CPUs=2 RealMemory=4000 Gres=gpu:2"
    [threads]="CPUs=8 $four_cores RealMemory=4000"
    [cores]="CPUs=4 $four_cores RealMemory=4000"
    [reserved]="CPUs=8 $four_cores RealMemory=4000 CoreSpecCount=1 MemSpecLimit=1000"
    [unsized]="CPUs=2"
)

free_port() {
    # The first of 16, below the range that the kernel hands out to outgoing connections.
    local port
    while :; do
        port=$((12288 + RANDOM % 1200 * 16))
        grep -qsE ":$(printf '%03X' $((port / 16))). " /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$port"
}

configure() {
    local port host node
    port=$(free_port)
    host=$(hostname -s)
    cat <<CONF
ClusterName=quenched
SlurmUser=root
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$root/munge.socket
MailProg=/bin/true

StateSaveLocation=$root/controller
SlurmctldLogFile=$root/controller.log
SlurmctldPidFile=$root/controller.pid
SlurmdSpoolDir=$root/%n
SlurmdLogFile=$root/%n.log
SlurmdPidFile=$root/%n.pid
# PMIx makes a folder for each step, which nodes on one machine must not share.
TmpFS=$root/%n

# No cgroups in a container, and more cores declared than the machine may have.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides

SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
GresTypes=gpu
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=30
MessageTimeout=30
ReturnToService=2
CONF
    echo "PartitionName=main Nodes=n1,n2 Default=YES"
    echo "PartitionName=gpu Nodes=n1,n2"
    echo "PartitionName=short Nodes=n1,n2 MaxTime=1"
    for node in "${!nodes[@]}"; do
        echo "NodeName=$node NodeAddr=127.0.0.1 NodeHostname=$host Port=$((++port)) ${nodes[$node]}"
        [[ $node == n? ]] || echo "PartitionName=$node Nodes=$node"
    done
}

link_wrappers() {
    local kind command
    for kind in mem-per-cpu chatty clusters InvalidAccount PartitionTimeLimit; do
        mkdir -p "$root/wrappers/$kind"
        for command in sbatch squeue scancel scontrol; do
            ln -s "$(realpath "$(dirname "$0")")/slurm-wrapper.sh" "$root/wrappers/$kind/$command"
        done
    done
}

start() {
    # Socket paths are limited to about 100 characters, so not under a long TMPDIR.
    root=$(mktemp -d /tmp/slurm.XXXXXX)
    export SLURM_CONF=$root/slurm.conf
    trap stop EXIT
    chmod 755 "$root"
    (cd "$root" && mkdir controller "${!nodes[@]}")
    link_wrappers
    configure >"$SLURM_CONF"
    # SLURM wants a device file for each GPU, and never opens it without cgroups.
    printf 'NodeName=n[1-2] Name=gpu File=%s\n' /dev/null /dev/zero >"$root/gres.conf"
    mungekey --create --keyfile="$root/munge.key"
    {
        munged --socket="$root/munge.socket" --key-file="$root/munge.key" \
            --seed-file="$root/munge.seed" --pid-file="$root/munge.pid" --log-file="$root/munge.log"
        slurmctld -c -i
        for node in "${!nodes[@]}"; do slurmd -N "$node"; done
    } >&2
    for ((tries = 0; tries < 600; tries++)); do
        if [ "$(sinfo --noheader --format=%t | sort -u)" = idle ]; then
            trap - EXIT
            echo "export SLURM_CONF=$SLURM_CONF"
            return
        fi
        sleep 0.1
    done
    echo "The nodes did not come up:" >&2
    tail "$root"/*.log >&2
    exit 1
}

stop() {
    root=$(dirname "${SLURM_CONF:?names no cluster to stop}")
    if [[ $root != /tmp/slurm.?????? ]] || ! grep -qx ClusterName=quenched "$SLURM_CONF"; then
        echo "$SLURM_CONF is not a cluster that this script started" >&2
        exit 2
    fi
    for ((tries = 0; tries < 150; tries++)); do
        jobs=$(squeue --noheader --format=%i 2>/dev/null) && [ -n "$jobs" ] || break
        xargs scancel <<<"$jobs" || true
        sleep 0.2
    done
    for daemon in "${!nodes[@]}" controller munge; do
        pid=$(cat "$root/$daemon.pid" 2>/dev/null) && kill "$pid" 2>/dev/null || continue
        for ((tries = 0; tries < 100; tries++)); do
            grep -qs '^State:.[^Z]' "/proc/$pid/status" || break
            sleep 0.1
        done
    done
    rm -rf "$root"
}

case ${1:-} in
start | stop) "$1" ;;
*) echo "usage: $0 start|stop" >&2 && exit 2 ;;
esac
