#!/usr/bin/env bash
# Fails if a folder includes one that comes after it, or if a client includes more than kiln.h.
set -uo pipefail

layers=(base codegen hooks autotune lib)
clients=(cli examples)
status=0

forbid() {
    local folder=$1 others
    shift
    others=$(IFS='|' && echo "$*")
    if grep -rnsE --include='*.[ch]' "^#include \"($others)/" "$folder"; then status=1; fi
}

for i in "${!layers[@]}"; do
    forbid "${layers[i]}" "${layers[@]:i+1}" cli test
done
for client in "${clients[@]}"; do
    forbid "$client" "${layers[@]}"
done
[ $status = 0 ] || echo "These includes point the wrong way." >&2
exit $status
