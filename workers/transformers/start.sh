#!/bin/sh
# Copied as tokdyno-worker-browser and tokdyno-worker-node.
if ! command -v node >/dev/null; then
    read -r _
    echo '{"error":{"type":"unsupported","message":"this engine needs Node.js 20 or later, with npm; install them"}}'
    exit
fi
exec node "${0%/*}/transformers/worker.mjs" "${0##*-}"
