#!/bin/bash
# Imitates what sites put in front of SLURM's commands. slurm-loopback.sh links to this file as
# wrappers/KIND/COMMAND, and the real command does the work.
#
#   mem-per-cpu       sbatch refuses --mem, and demands --mem-per-cpu
#   chatty            every command adds lines of its own to the output
#   clusters          the jobs are on the cluster "far", which only --clusters=far reaches
#   InvalidAccount    squeue gives this reason for every wait, as 23.11 does without accounting
#   PartitionTimeLimit    or this one, as it does by turns if one of several partitions is too short
kind=$(basename "$(dirname "$0")") command=$(basename "$0")
PATH=${PATH#"$(dirname "$0")":}
request=$*
if [ "$command" = sbatch ]; then
    for word; do [ ! -f "$word" ] || request+=" $(grep '^#SBATCH' "$word")"; done
fi

case $kind/$command in
mem-per-cpu/sbatch)
    if [[ $request == *--mem=* || $request != *--mem-per-cpu=* ]]; then
        echo "sbatch: error: request memory with --mem-per-cpu" >&2
        exit 1
    fi
    ;;
chatty/*)
    echo "Maintenance is planned for week 42"
    "$command" "$@" || exit
    echo "Core-hours left: 123456"
    exit
    ;;
clusters/*)
    [[ $request == *--clusters=far* || $request == *hostnames* ]] || exit 0
    words=()
    for word; do
        if [ -f "$word" ]; then # the batch script
            grep -v -e --clusters "$word" >"$word.near"
            word=$word.near
        fi
        [[ $word == --clusters=* ]] || words+=("$word")
    done
    answer=$("$command" "${words[@]}") || exit
    [ "$command" != squeue ] || echo "CLUSTER: far"
    [ "$command" != sbatch ] || answer+=";far"
    echo "$answer"
    exit
    ;;
InvalidAccount/squeue | PartitionTimeLimit/squeue)
    squeue "$@" | sed -E "/PENDING/s/[^|]*\$/$kind/"
    exit
    ;;
esac
exec "$command" "$@"
