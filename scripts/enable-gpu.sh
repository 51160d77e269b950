#!/usr/bin/env bash
# Behind `make gpu`: installs what the engine needs to be built for this machine's GPU.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

if [ "$(uname -s)" = Darwin ]; then
    echo "gpu: the engine is always built with Metal"
elif nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; then
    if command -v nvcc >/dev/null; then
        echo "gpu: building for CUDA"
    else
        echo "gpu: building for Vulkan, which NVIDIA's driver has; with nvcc it would be CUDA"
        ./install-packages.sh vulkan
    fi
elif compgen -G '/dev/dri/renderD*' >/dev/null; then
    echo "gpu: building for Vulkan"
    ./install-packages.sh vulkan mesa
else
    echo "make gpu: no driver shows a GPU; install the driver, so that nvidia-smi lists the card or" \
        "/dev/dri has a render node, and run this again" >&2
    exit 1
fi
