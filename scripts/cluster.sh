#!/usr/bin/env bash
# ./dev cluster up|down|...: local nodes that stay until they are taken down.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need build nodes
configure default
build default redlock-cluster redlock_cli
exec "$build_root/default/bin/redlock-cluster" "$@"
