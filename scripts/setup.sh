#!/usr/bin/env bash
# Builds .conda/ from environment.yml, then Horovod, then installs this checkout into it.
# Each step leaves a stamp only once it has succeeded, so an interrupted set-up resumes there.
# MPI=mpich or MPI=openmpi chooses the library. Without it, an existing .conda/ keeps the one it has.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
prefix=$root/.conda
cache=${XDG_CACHE_HOME:-$HOME/.cache}/quenched
horovod=0.28.1
mkdir -p "$cache"

say() { printf '[setup] %s\n' "$*"; }
digest() { cat "$@" | cksum | cut -d' ' -f1; }
stamped() { [ "$(cat "$prefix/.stamp-$1" 2>/dev/null)" = "$2" ]; }
stamp() { echo "$2" >"$prefix/.stamp-$1"; }

mpi=${MPI:-$(cat "$prefix/.stamp-mpi" 2>/dev/null || echo mpich)}
case $mpi in
  mpich) packages() { cat "$root/environment.yml"; } ;;
  openmpi) packages() { sed 's/- mpich=.*/- openmpi=5/; s/mpi_mpich/mpi_openmpi/' "$root/environment.yml"; } ;;
  *) say "MPI must be mpich or openmpi, not '$mpi'."; exit 2 ;;
esac

find_installer() {
  installer=$(command -v micromamba || command -v mamba || command -v conda || true)
  [ -z "$installer" ] || return 0
  installer=$cache/micromamba
  [ ! -x "$installer" ] || return 0
  case "$(uname -s)-$(uname -m)" in
    Linux-x86_64) platform=linux-64 ;;
    Linux-aarch64) platform=linux-aarch64 ;;
    *) say "Install micromamba, mamba or conda first."; exit 1 ;;
  esac
  say "No micromamba, mamba or conda found: fetching micromamba."
  curl -fsSL -o "$installer.part" \
    "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform"
  chmod +x "$installer.part"
  mv "$installer.part" "$installer"
}

build_horovod() {
  local work log=$cache/horovod-build.log seconds=0
  work=$(mktemp -d "$cache/build.XXXXXX")
  say "Compiling Horovod $horovod against this torch and MPI: about 3 CPU-minutes, once. Log: $log"
  HOROVOD_WITH_PYTORCH=1 HOROVOD_WITH_MPI=1 HOROVOD_WITHOUT_GLOO=1 HOROVOD_WITHOUT_TENSORFLOW=1 \
    HOROVOD_WITHOUT_MXNET=1 CMAKE_TOOLCHAIN_FILE=$root/scripts/horovod-toolchain.cmake \
    MAKEFLAGS=-j$(nproc) "$installer" run -p "$prefix" \
    python -m pip wheel -v --no-deps --no-build-isolation --no-cache-dir -w "$work" \
    "horovod==$horovod" >"$log" 2>&1 &
  local build=$!
  while kill -0 $build 2>/dev/null; do
    sleep 1
    ((++seconds % 20)) || say "Still compiling Horovod ($seconds s) $(grep -o '\[ *[0-9]*%\]' "$log" | tail -n 1)"
  done
  wait $build || { tail -n 30 "$log"; say "The Horovod build failed. See $log"; exit 1; }
  mv -T "$work" "$1"
}

# The prefix is part of the stamp because an environment does not survive a move.
wanted="$(packages | digest) $prefix"
if ! stamped environment "$wanted"; then
  find_installer
  say "Creating $prefix (about 4 GB, on $mpi) with $(basename "$installer")."
  rm -rf "$prefix"
  file=$(mktemp --suffix=.yml "$cache/environment.XXXXXX")
  trap 'rm -f "$file"' EXIT
  packages >"$file"
  "$installer" env create -y -p "$prefix" -f "$file"
  stamp mpi "$mpi"
  stamp environment "$wanted"
fi

if ! stamped horovod $horovod; then
  # A wheel fits only the exact builds of Python, torch and MPI that it was compiled against.
  wheels=$cache/horovod-$horovod-$(cd "$prefix/conda-meta" && ls python-3* pytorch-2* "$mpi"-[0-9]* | digest)
  find_installer
  [ -d "$wheels" ] || build_horovod "$wheels"
  "$prefix/bin/python" -m pip install -q --no-deps --force-reinstall --root-user-action=ignore "$wheels"/*.whl
  stamp horovod $horovod
fi

wanted=$(digest "$root/setup.cfg")
if ! stamped package "$wanted"; then
  say "Installing quenched."
  "$prefix/bin/python" -m pip install -q --no-deps --no-build-isolation --root-user-action=ignore -e "$root"
  stamp package "$wanted"
fi
