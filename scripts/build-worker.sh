#!/usr/bin/env bash
# Behind `make engine`: build-worker.sh BUILD NAME LLAMA_PREFIX LLAMA_SRC CONFIGURE-COMMAND...
set -euo pipefail

build=$1 name=$2 prefix=${3/#\~/$HOME} checkout=${4/#\~/$HOME}
shift 4

fail() {
    echo "make engine: $*" >&2
    exit 2
}

[[ $name =~ ^[A-Za-z0-9][A-Za-z0-9._-]*$ ]] ||
    fail "give the engine a name of letters, digits, '.', '_' and '-', as in NAME=mine"
[[ " llama http browser node " != *" $name "* ]] || fail "the name '$name' is taken; choose another"
if [ -n "$prefix" ] && [ -z "$checkout" ]; then
    [ -f "$prefix/include/llama.h" ] ||
        fail "$prefix has no include/llama.h; give an installed llama.cpp, or a checkout as LLAMA_SRC"
    prefix=$(cd "$prefix" && pwd)
elif [ -n "$checkout" ] && [ -z "$prefix" ]; then
    prefix=$("$(dirname "$0")/build-llama.sh" --src "$checkout")
else
    fail "give either LLAMA_PREFIX=DIR (an installed llama.cpp) or LLAMA_SRC=DIR (a checkout)"
fi

mkdir -p "$build/workers"
"$@" -B "$build/engines/$name" -DWORKER_ONLY=ON -DENGINE_NAME="$name" -DLLAMA_PREFIX="$prefix" \
    -DWORKER_FOLDER="$(cd "$build/workers" && pwd)" >/dev/null
cmake --build "$build/engines/$name" >&2
echo "Built. Use it with: $build/tokdyno machine --engine $name" >&2
