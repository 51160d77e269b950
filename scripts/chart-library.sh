#!/usr/bin/env bash
# Prints the folder of the page's chart library, which npm fetches into the cache. Where that cannot
# be done, it prints nothing and says what the build will lack.
set -euo pipefail

readonly PACKAGE=uplot@1.6.32
readonly SHA256=4b8a8191e425658e3ea8c8c1314b0fc679c861ee3a1af2b20c7b16ba50b5133d
cache=${TOKDYNO_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tokdyno/build}
folder=$cache/${PACKAGE/@/-}

bundled=$(cd "$(dirname "$0")/.." && pwd)/vendor/uplot # in the archive of `make dist`
[ ! -d "$bundled" ] || folder=$bundled

go_without() {
    echo "setup: $1, so the page and reports will have tables in place of charts; $2" >&2
    exit 0
}

if [ ! -d "$folder" ]; then
    command -v npm >/dev/null || go_without "npm is not installed" "install it and run make again"
    mkdir -p "$cache"
    scratch=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    archive=$(npm pack --silent --ignore-scripts --fetch-retries=0 $PACKAGE) ||
        go_without "npm could not fetch $PACKAGE" "check the network and run make again"
    [ "$({ sha256sum "$archive" || shasum -a 256 "$archive"; } 2>/dev/null | cut -c1-64)" = $SHA256 ] ||
        go_without "$PACKAGE has the wrong checksum" "run 'npm cache verify', and make again"
    tar -xzf "$archive"
    [ -d "$folder" ] || mv package "$folder"
fi
echo "$folder"
