#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS]
# Runs each tests/fuzz/fuzz_*.c for that long (default 5), from its seeds and a fixed random seed.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

seconds=${1-5}
[[ $# -le 1 && $seconds =~ ^[1-9][0-9]{0,6}$ ]] || die "usage: scripts/fuzz.sh [SECONDS]"

need build test fuzz
configure fuzz -DCMAKE_C_COMPILER=clang -DREDLOCK_FUZZ=ON -DREDLOCK_SANITIZE=address,undefined
build fuzz fuzzers
make_work_directory

status=0
for source in "$root"/tests/fuzz/fuzz_*.c; do
    target=$(basename "$source" .c)
    # libFuzzer adds what it finds to the first directory, so the seeds stay as they are.
    corpora=("$work/$target")
    mkdir "${corpora[0]}"
    seeds=$root/tests/fuzz/seeds/${target#fuzz_}
    [[ ! -d $seeds ]] || corpora+=("$seeds")
    if "$build_root/fuzz/bin/$target" -seed=1 -max_total_time="$seconds" -timeout=30 \
        -artifact_prefix="$build_root/fuzz/$target-" "${corpora[@]}" >"$work/log" 2>&1; then
        echo "$target: $(tail -n 1 "$work/log")"
    else
        tail -n 60 "$work/log" >&2
        say "$target failed. To replay, give the file named above to $build_root/fuzz/bin/$target."
        status=1
    fi
done
exit $status
