#!/usr/bin/env bash
# Installs quenched with plain pip in a clean virtual environment outside the checkout, and runs
# the quickstart there: on the test cluster where that can be started, with the newest Parsl that
# is allowed. usage: check-wheel.sh [REQUIREMENT]   (default: a wheel built from here)
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python=python3
$python -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
  python=$root/.conda/bin/python
$python -m venv venv

requirement=${1:-}
if [ -z "$requirement" ]; then
  # Built from a copy, because setuptools packs whatever an earlier build left in build/.
  mkdir source
  git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C source -x
  "$root/.conda/bin/python" -m pip wheel -q --no-deps --no-build-isolation -w dist ./source
  requirement=$(echo dist/*.whl)
fi
# A torch other than environment.yml's, so that two releases are exercised.
venv/bin/pip install -q --no-compile torch==2.13.0 "$requirement"
site=local
if [ "$EUID" = 0 ] && PATH=$PATH:/usr/sbin command -v slurmctld >/dev/null; then
  cluster=$("$root/scripts/slurm-loopback.sh" start)
  eval "$cluster"
  trap '"$root/scripts/slurm-loopback.sh" stop; rm -rf "$work"' EXIT
  site=slurm-loopback
fi
venv/bin/quenched run quickstart --site "$site" --out run
test -s run/report.html
parsl=$(venv/bin/python -c 'import parsl; print(parsl.__version__)')
echo "The plain install, with Parsl $parsl, ran the quickstart on $site and wrote its report."
