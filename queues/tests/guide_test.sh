#!/bin/bash
# guide_test.sh SOURCE BUILD: installs BUILD, and follows docs/writing-a-backend.md in an empty folder.
set -euo pipefail
export LANEWAY_SOURCE=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$2" --prefix "$scratch/prefix" --component Unspecified >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name laneway.pc)")
export PKG_CONFIG_PATH PATH=$scratch/prefix/bin:$PATH

guide=$1/docs/writing-a-backend.md
blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' "$guide"
}

blocks sh >"$scratch/steps"
grep -q LANEWAY_EXTRA_BACKENDS "$scratch/steps"
blocks text >"$scratch/promised"
grep -q 'data race' "$scratch/promised"
if [[ ! -e $2/harness/model/runner ]]; then
    echo "This build has no model, so the guide's use of it is left out."
    sed -i '/^harness model/d' "$scratch/steps"
    : >"$scratch/promised"
fi
mkdir "$scratch/work"
cd "$scratch/work"
bash -euxo pipefail "$scratch/steps" | tee "$scratch/said"

# Each line of output that the guide shows was printed, whichever thread played which part.
sed -Ei 's/thread [0-9]+/thread N/' "$scratch/said" "$scratch/promised"
if grep -vxFf "$scratch/said" "$scratch/promised"; then
    echo "The guide shows the lines above, but they were not printed." >&2
    exit 1
fi
