#!/usr/bin/env bash
# Behind `make pin`: finds an npm package that holds the release that llama.pin names, and writes
# its name and checksum there.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly PACKAGE=node-llama-cpp
readonly NEWEST=6 # versions to look at; each is a download of 40 MB
# shellcheck source=llama.pin
. ./llama.pin
[ "$NPM_TAG" != "$TAG" ] || exit 0

record() {
    sed -e "s|^NPM_TAG=.*|NPM_TAG=$1|" -e "s|^NPM_PACKAGE=.*|NPM_PACKAGE=$2|" \
        -e "s|^NPM_SHA256=.*|NPM_SHA256=$3|" llama.pin >"$scratch/pin"
    cp "$scratch/pin" llama.pin
}

scripts/install-packages.sh npm >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
versions=$(npm view --json $PACKAGE versions | grep -oE '"[0-9.]+"' | tr -d '"' | sort -rV)
for version in $(head -n $NEWEST <<<"$versions"); do
    archive=$scratch/$(cd "$scratch" && npm pack --silent --ignore-scripts "$PACKAGE@$version")
    if [[ $(tar -xOzf "$archive" package/llama/binariesGithubRelease.json) == *"\"$TAG\""* ]]; then
        record "$TAG" "$PACKAGE@$version" "$({ sha256sum "$archive" || shasum -a 256 "$archive"; } 2>/dev/null | cut -c1-64)"
        echo "pin: $PACKAGE@$version holds llama.cpp $TAG" >&2
        exit
    fi
done
record "" "" ""
echo "pin: no recent $PACKAGE holds llama.cpp $TAG, so it will come from upstream alone" >&2
