# shellcheck shell=bash
# Sourced by the scripts: finds or installs packages, and makes builds. Everything here talks on
# standard error, so that standard output stays the harness's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
builds=$(realpath -m "${LANEWAY_BUILDS:-$root/build}")
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

needed_packages=(gcc libc6-dev cmake pkgconf libyaml-dev libhwloc-dev libcsv-dev nettle-dev
    libyajl-dev)
optional_packages=(ninja-build libdw-dev libck-dev liburcu-dev)
# shellcheck disable=SC2034 # for the caller
harness_packages=("${needed_packages[@]}" "${optional_packages[@]}")
rust_packages=(cargo librust-crossbeam-channel-dev librust-rayon-dev librust-tokio-dev)
model_packages=(g++ relacy-dev)
peer_packages=(g++ libbenchmark-dev libglib2.0-dev libboost-dev libtbb-dev libuv1-dev
    libconcurrentqueue-dev libatomic-queue-dev libxenium-dev libpthreadpool-dev)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# ensure_build NAME TARGET [CMAKE_OPTION...]: brings TARGET up to date in the folder build/NAME,
# which it leaves in $build. LANEWAY_BUILDS names another place for the builds, and
# LANEWAY_CMAKE_OPTIONS adds options.
ensure_build() {
    local target=$2 extra
    build=$builds/$1
    read -ra extra <<<"${LANEWAY_CMAKE_OPTIONS:-}"
    local options=("${@:3}" "${extra[@]}")
    local generator=Ninja
    command -v ninja >/dev/null || generator='Unix Makefiles'
    local stamp="$root $generator ${options[*]} ${gone_without:-}"
    mkdir -p "$build"
    (
        flock 9
        # A fresh cache, so that an option which is no longer given loses its effect, and a package
        # that has since arrived is found.
        if [[ ! -f $build/options || $(<"$build/options") != "$stamp" ]]; then
            say "configuring $build"
            rm -f "$build/options" "$build/CMakeCache.txt"
            cmake -S "$root" -B "$build" -G "$generator" --log-level=NOTICE --no-warn-unused-cli \
                "${options[@]}" >"$build/log" || exit
            echo "$stamp" >"$build/options"
            say "building"
        fi
        cmake --build "$build" --target "$target" --parallel "$(nproc)" >"$build/log" || {
            grep -v '^\[[ 0-9/%]*\]' "$build/log" >&2
            exit 1
        }
    ) 9>"$build/lock" </dev/null || die "the build in $build failed"
}

# ensure_harness [peers|model]: builds the harness, with the peers and microbenchmarks or the model
# checker if asked, and leaves its path in $harness.
ensure_harness() {
    local name=run optional=("${optional_packages[@]}") needed=("${needed_packages[@]}")
    local options=(-DLANEWAY_PEERS=OFF -DLANEWAY_BENCHMARK=OFF -DCMAKE_CXX_COMPILER=OFF)
    if [[ ${1:-} == model ]]; then
        name=model options=(-DLANEWAY_PEERS=OFF -DLANEWAY_BENCHMARK=OFF)
        needed+=("${model_packages[@]}")
    elif [[ ${1:-} == peers ]]; then
        name=peers options=(-DLANEWAY_RUST_PEERS=ON)
        optional+=("${peer_packages[@]}" "${rust_packages[@]}")
    fi
    ensure_packages "${needed[@]}" --optional "${optional[@]}"
    command -v ninja >/dev/null || ensure_packages make
    ensure_build "$name" all -DLANEWAY_TESTS=OFF "${options[@]}"
    # shellcheck disable=SC2034 # for the caller
    harness=$build/harness/harness
}
