#!/usr/bin/env bash
# ./dev demo: see cluster-test/demo.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need build nodes
configure default
build default redlock_demo
exec "$build_root/default/bin/redlock-demo" "$@"
