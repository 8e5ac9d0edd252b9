#!/usr/bin/env bash
# Runs the tests of launching with the oldest and the newest Parsl that setup.cfg allows.
# usage: check-parsl.sh [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.conda/bin/python}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- tests/launch tests/slurm tests/campaign/test_parsl_graph.py

for version in $(grep -E '^ +parsl' setup.cfg | grep -oE '[0-9][0-9.]+'); do
  echo "Parsl $version"
  "$python" -m pip install -q --no-deps --target "$work/$version" "parsl==$version"
  PATH=$work/$version/bin:$PATH PYTHONPATH=$work/$version${PYTHONPATH:+:$PYTHONPATH} \
    "$python" -m pytest "$@"
done
