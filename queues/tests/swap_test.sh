#!/bin/bash
# swap_test.sh SOURCE: choosing backends at build time, rightly and wrongly.
set -euo pipefail
source_dir=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

configure() {
    cmake -S "$source_dir" -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DLANEWAY_TESTS=OFF \
        -DLANEWAY_HARNESS=OFF -DLANEWAY_CK=OFF -DLANEWAY_URCU=OFF -DLANEWAY_QUEUE=ring \
        -DLANEWAY_POOL=adaptive -DLANEWAY_EXTRA_BACKENDS= "$@"
}

# refused MESSAGE OPTION...
refused() {
    local message=$1
    shift
    if configure "$@" >log 2>&1 || ! tr -s ' \n' ' ' <log | grep -qF -- "$message"; then
        cat log
        echo "$* should have been refused with: $message"
        exit 1
    fi
}

template=$source_dir/docs/template/my_queue.c
echo 'int nothing;' >nothing.c
sed 's/"mine"/"ring"/' "$template" >clash.c
sed 's/"mine"/NAME/' "$template" >nameless.c
sed 's|"mine"|/* .name = "old" */ "new-1"|' "$template" >"any name.c"

refused 'LANEWAY_QUEUE "ck"; choose from: bbq, cc, lprq, mutex, ring, scq, sharded, vyukov' -DLANEWAY_QUEUE=ck
refused 'LANEWAY_POOL "ring"; choose from: adaptive, condvar' -DLANEWAY_POOL=ring
refused 'there is no file "absent.c"' -DLANEWAY_EXTRA_BACKENDS=absent.c
refused 'is not a backend' -DLANEWAY_EXTRA_BACKENDS=nothing.c
refused 'the name "ring" is taken' -DLANEWAY_EXTRA_BACKENDS=clash.c
refused "cannot find the backend's name" -DLANEWAY_EXTRA_BACKENDS=nameless.c

cat >defaults.c <<'END'
#include <laneway/registry.h>
#include <stdio.h>
int main(void)
{
    printf("%s %s\n", lw_queue_find(NULL, NULL)->name, lw_pool_find(NULL, NULL)->name);
    return lw_queue_find("ck", NULL) || lw_queue_find("urcu", NULL);
}
END

# defaults_become QUEUE POOL OPTION...
defaults_become() {
    configure -DLANEWAY_QUEUE="$1" -DLANEWAY_POOL="$2" "${@:3}" >/dev/null
    cmake --build build --target laneway >/dev/null
    cc defaults.c -I"$source_dir/core/include" -Lbuild/core -llaneway -o defaults
    LD_LIBRARY_PATH=build/core ./defaults >found
    echo "$1 $2" | diff - found
}

defaults_become mutex condvar
defaults_become new-1 spin "-DLANEWAY_EXTRA_BACKENDS=any name.c"
