#!/usr/bin/env bash
# soak.sh [MINUTES]: the simulator under new seeds, for about that long (default 10).
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

minutes=${1:-10}
[[ $minutes =~ ^[1-9][0-9]{0,4}$ ]] || die "MINUTES must be from 1 to 99999, not '$minutes'"

need build nodes
configure default
build default sim
batch=20000
end=$((SECONDS + 60 * minutes))
for ((seed = $(date +%s) * 10000; SECONDS < end; seed += batch)); do
    "$build_root/default/bin/sim" --from "$seed" --count "$batch"
done
