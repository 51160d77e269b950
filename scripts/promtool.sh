#!/usr/bin/env bash
# Prints the path of promtool. Debian has it only in a package that also starts a server, so that
# package is unpacked into the cache and not installed.
set -euo pipefail

! command -v promtool || exit 0
cache=${TOKDYNO_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tokdyno/build}
if [ ! -x "$cache/promtool" ]; then
    if ! command -v apt-get >/dev/null; then
        echo "setup: promtool is missing; install the package prometheus and run make again" >&2
        exit 1
    fi
    echo "setup: unpacking promtool from Debian's prometheus into $cache" >&2
    mkdir -p "$cache"
    scratch=$(mktemp -d "$cache/promtool.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    # Lists of its own, since the system's may be stale or absent.
    mkdir -p "$scratch/lists/partial"
    apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o Dir::Cache::pkgcache=
        -o Dir::Cache::srcpkgcache= -o "APT::Sandbox::User=$(id -un)")
    cd "$scratch"
    "${apt[@]}" update >&2 || true
    "${apt[@]}" download prometheus >&2
    dpkg-deb --extract prometheus_*.deb .
    mv usr/bin/promtool "$cache/promtool"
fi
echo "$cache/promtool"
