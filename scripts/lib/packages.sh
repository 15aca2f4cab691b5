# shellcheck shell=bash
# Sourced by setup.sh. Packages go by their Debian names, but count as present wherever they came from.

has_command() {
    command -v "$1" >/dev/null
}

has_module() {
    pkg-config --exists "$1" 2>/dev/null
}

# has_header LANGUAGE NAME: looks where the compiler does, and under CMAKE_PREFIX_PATH.
has_header() {
    local compiler prefixes
    read -ra compiler <<<"$([[ $1 == c ]] && echo "${CC:-cc}" || echo "${CXX:-c++}")"
    IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}"
    prefixes=("${prefixes[@]/%//include}")
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$2" |
        "${compiler[@]}" "${prefixes[@]/#/-I}" -x "$1" -E - &>/dev/null
}

# True if what the package brings can be found. Status 2 for a package with no known sign.
is_usable() {
    case $1 in
    gcc | libc6-dev) has_header c stdio.h ;;
    g++) has_header c++ atomic ;;
    cargo | cmake | make | git | python3) has_command "$1" ;;
    ninja-build) has_command ninja ;;
    pkgconf) has_command pkg-config ;;
    libyaml-dev) has_module yaml-0.1 ;;
    libhwloc-dev) has_module hwloc ;;
    libdw-dev) has_module libdw ;;
    libck-dev) has_module ck ;;
    liburcu-dev) has_module liburcu-cds ;;
    nettle-dev) has_module nettle ;;
    libyajl-dev) has_module yajl ;;
    libcmocka-dev) has_module cmocka ;;
    libbenchmark-dev) has_module benchmark ;;
    libglib2.0-dev) has_module gio-2.0 ;;
    libtbb-dev) has_module tbb ;;
    libuv1-dev) has_module libuv ;;
    libcsv-dev) has_header c csv.h ;;
    libpthreadpool-dev) has_header c pthreadpool.h ;;
    libboost-dev) has_header c++ boost/version.hpp ;;
    libconcurrentqueue-dev) has_header c++ concurrentqueue/concurrentqueue.h ;;
    libatomic-queue-dev) has_header c++ atomic_queue/atomic_queue.h ;;
    libxenium-dev) has_header c++ xenium/vyukov_bounded_queue.hpp ;;
    relacy-dev) has_header c++ relacy/relacy.hpp ;;
    python3-matplotlib) python3 -c 'import matplotlib' 2>/dev/null ;;
    *) return 2 ;;
    esac || return 1
}

# missing_among NAME...: prints them on one line. Without dpkg, one with no known sign is assumed.
missing_among() {
    local installed package status missing=()
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
    for package in $(printf '%s\n' "$@" | sort -u); do
        [[ $'\n'$installed$'\n' == *$'\n'"installed $package"$'\n'* ]] && continue
        status=0
        is_usable "$package" || status=$?
        if ((status == 1)) || { ((status == 2)) && has_command dpkg-query; }; then
            missing+=("$package")
        fi
    done
    echo "${missing[*]}"
}

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    has_command apt-get || return
    if [[ $(id -u) != 0 ]]; then
        has_command sudo || return
        say "asking sudo, to install: $*"
        sudo true || return
        apt=(sudo "${apt[@]}")
    fi
    say "installing missing packages: $*"
    # One unreachable source fails the update, though Debian's own lists may have arrived.
    "${apt[@]}" update >&2 </dev/null || say "apt-get update failed; trying the lists at hand"
    apt+=(install -y --no-install-recommends)
    "${apt[@]}" "$@" >/dev/null </dev/null && return
    # One name that this release lacks must not cost the others.
    local package
    for package in "$@"; do
        "${apt[@]}" "$package" &>/dev/null </dev/null || true
    done
}

# ensure_packages NAME... [--optional NAME...]: installs those that are missing, where it can. Ends
# the script if one before --optional is still missing, and leaves the others in $gone_without.
# shellcheck disable=SC2086,SC2154 # names hold no spaces; setup.sh sets builds
ensure_packages() {
    local all="$*" needed missing tried=$builds/gone-without
    needed=${all%%--optional*}
    missing=$(missing_among ${all/--optional/})
    [[ $missing ]] || return 0

    # Optional packages alone are asked for once, so that sudo does not prompt at every run.
    if [[ $(missing_among $needed) ]] || ! grep -qsxF "$missing" "$tried"; then
        install_packages $missing || true
        missing=$(missing_among $missing)
    fi
    needed=$(missing_among $needed)
    [[ -z $needed ]] || die "these are missing and could not be installed: $needed" \
        "(Debian's names; PKG_CONFIG_PATH and CMAKE_PREFIX_PATH can point to copies of your own)"
    [[ $missing ]] || return 0
    gone_without=$missing
    say "going on without these optional packages: $gone_without (to try again, remove $tried)"
    mkdir -p "$builds"
    grep -qsxF "$missing" "$tried" || echo "$missing" >>"$tried"
}
