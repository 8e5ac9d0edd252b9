#!/usr/bin/env bash
# Installs quenched with plain pip in a clean virtual environment outside the checkout, and runs
# the quickstart there. usage: check-wheel.sh [REQUIREMENT]   (default: a wheel built from here)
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
venv/bin/quenched run quickstart --out run
test -s run/report.html
echo "The plain install ran the quickstart and wrote its report."
