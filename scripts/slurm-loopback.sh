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
# same nodes with two pretended GPUs each, and `short` allows one minute.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

free_port() {
    # Below the range that the kernel hands out to outgoing connections.
    local port
    while :; do
        port=$((12000 + RANDOM % 6000 * 3))
        grep -qsE ":($(printf '%04X|%04X|%04X' "$port" $((port + 1)) $((port + 2)))) " \
            /proc/net/tcp /proc/net/tcp6 || break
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
    for node in 1 2; do
        echo "NodeName=n$node NodeAddr=127.0.0.1 NodeHostname=$host Port=$((port + node))" \
            "CPUs=2 RealMemory=4000 Gres=gpu:2"
    done
    echo "PartitionName=main Nodes=ALL Default=YES"
    echo "PartitionName=gpu Nodes=ALL"
    echo "PartitionName=short Nodes=ALL MaxTime=1"
}

start() {
    # Socket paths are limited to about 100 characters, so not under a long TMPDIR.
    root=$(mktemp -d /tmp/slurm.XXXXXX)
    export SLURM_CONF=$root/slurm.conf
    trap stop EXIT
    chmod 755 "$root"
    mkdir "$root"/{controller,n1,n2}
    configure >"$SLURM_CONF"
    # SLURM wants a device file for each GPU, and never opens it without cgroups.
    printf 'Name=gpu File=%s\n' /dev/null /dev/zero >"$root/gres.conf"
    mungekey --create --keyfile="$root/munge.key"
    {
        munged --socket="$root/munge.socket" --key-file="$root/munge.key" \
            --seed-file="$root/munge.seed" --pid-file="$root/munge.pid" --log-file="$root/munge.log"
        slurmctld -c -i
        slurmd -N n1
        slurmd -N n2
    } >&2
    for ((tries = 0; tries < 600; tries++)); do
        if [ "$(sinfo --noheader --partition=main --format='%t %D')" = "idle 2" ]; then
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
    for daemon in n1 n2 controller munge; do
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
