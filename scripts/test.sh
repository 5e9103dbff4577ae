#!/usr/bin/env bash
# ./dev test [CTEST_OPTIONS]: all tests but the slow ones and those that need Docker.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need build nodes test
configure default
build default
# Whoever picks tests by label or by name may pick any.
selection=(--label-exclude 'slow|docker')
[[ " $*" != *' -'[LR]* ]] || selection=()
run_tests default "${selection[@]}" "$@"
