#!/bin/bash
# Run a command beside a Docker engine: with-engine.sh .venv/bin/pytest -m stack
#
# Your own engine is used when it answers. Otherwise, where ../shared/docker exists, its private
# engine is, with a stand-in for the Python image. Exit 3 means that no engine could be had.
set -euo pipefail
cd "$(dirname "$0")/../.."
shared=../shared/docker
command=$*

no_engine() {
  printf '\n*** NOT RUN: %s\n*** Because %s\n\n' "$command" "$1" >&2
  exit 3
}

# pytest's own 3 is an internal error, which must not pass for a missing engine.
finish_with() {
  "$@" || exit $(($? == 3 ? 1 : $?))
  exit 0
}

docker info >/dev/null 2>&1 && finish_with "$@"
[[ -x $shared/engine.sh ]] || no_engine "no Docker engine answers. Start Docker and try again."

beside() { "$shared/engine.sh" run "$@"; }
if ! beside docker info >/dev/null 2>&1; then
  trap '"$shared/engine.sh" down' EXIT
  "$shared/engine.sh" up >/dev/null || {
    status=$?
    ((status != 3)) || no_engine "a Docker engine cannot start on this machine."
    exit $status
  }
fi

# The stand-in is made again only when a lock changes, since that costs every cached layer.
image=$(awk '$1 == "FROM" { print $2; exit }' Dockerfile)
locks=(requirements.lock app/toolwharf/sandbox/requirements-worker.lock)
standin=python-standin:$(cat "${locks[@]}" | sha256sum | cut -c-12)
if ! beside docker image inspect "$standin" >/dev/null 2>&1; then
  folder=$(mktemp -d)
  # pip refuses to mix hashed pins with the build back end. The images check the hashes.
  sed -n '/^[a-z]/s/ *\\$//p' "${locks[@]}" >"$folder/pins.txt"
  "$shared/base-image.sh" "$standin-bare" -q -r "$folder/pins.txt" hatchling
  # It has no apt, so it gets this machine's OpenMP.
  cp /usr/lib/*-linux-gnu/libgomp.so.1 "$folder"
  printf 'FROM %s\nCOPY libgomp.so.1 /usr/lib/\n' "$standin-bare" >"$folder/Dockerfile"
  beside docker build -q -t "$standin" "$folder"
  rm -r "$folder"
fi
beside docker tag "$standin" "$image"

finish_with beside "$@"
