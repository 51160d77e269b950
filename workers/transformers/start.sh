#!/bin/sh
# Copied as tokdyno-worker-browser and tokdyno-worker-node.
if ! node --version 2>/dev/null | grep -Eq '^v([2-9][0-9]|[0-9]{3})\.'; then
    read -r _
    echo '{"error":{"type":"unsupported","message":"this engine needs Node.js 20 or later, with npm; install them"}}'
    exit
fi
exec node "${0%/*}/transformers/worker.mjs" "${0##*-}"
