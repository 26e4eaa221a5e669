#!/usr/bin/env bash
# usage: gate.sh BASE_COMMIT RELATIVE/CONFIG [options and overrides of "steptune run"]
#
# From the root of a checkout, measures CONFIG as BASE_COMMIT has it and as it is now, back to back
# on one GPU, and compares the two. gate/ gets the runs, comment.md and junit.xml.
#
# Where the checkout is of steptune itself, set GATE_BUILD to a command that makes build/steptune.
# Each side is then measured by its own build.
#
# Exits as steptune does: 0 passed, 1 regressed, 2 bad input, 3 no verdict even at a second attempt.
set -euo pipefail

if (($# < 2)) || [[ $2 == /* ]]; then
    sed -n '2s/^# //p' "$0" >&2
    exit 2
fi
base_commit=$1 config=$2
shift 2

# Failed rows give exit code 1. The comparison judges those.
measure() {
    "$1" run "${@:2}" --force || { local status=$?; return $((status == 1 ? 0 : status)); }
}

attempt() {
    rm -f gate/junit.xml
    echo "steptune could not measure $config; see the job's log." >gate/comment.md
    if [[ ! -e $base_tree/$config ]]; then
        echo "$config is new, so there is nothing to compare it with." >&2
        "$new" run "$config" "$@" -o gate/new --force && "$new" report gate/new -o gate/comment.md
        return
    fi
    measure "$base" "$base_tree/$config" "$@" -o gate/base || return
    measure "$new" "$config" "$@" -o gate/new || return
    "$new" compare gate/base gate/new -o gate/junit.xml 2>/dev/null
    "$new" compare gate/base gate/new -o gate/comment.md 2>/dev/null
    "$new" compare gate/base gate/new
}

mkdir -p gate
base_tree=$(mktemp -d)
trap 'rm -rf "$base_tree"' EXIT
git archive "$base_commit" | tar -x -C "$base_tree" || exit 2

base=steptune new=steptune
if [[ ${GATE_BUILD-} ]]; then
    (cd "$base_tree" && bash -c "$GATE_BUILD") && bash -c "$GATE_BUILD" || exit 2
    base=$base_tree/build/steptune new=build/steptune
fi

status=0
attempt "$@" || status=$?
if ((status == 3)); then
    echo "No verdict; measuring once more." >&2
    status=0
    attempt "$@" || status=$?
fi
exit $status
