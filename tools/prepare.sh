# The set-up that the scripts here and .ci/run share. Sourced by bash; it ends in the checkout.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$(realpath -m "${STEPTUNE_BUILD:-$root/build}")
cd "$root" || exit 3

python=/usr/bin/python3  # the one that apt's packages serve

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkg-config libjansson-dev libyaml-dev libopenblas-dev)
TEST_PACKAGES=(libcmocka-dev python3-pytest python3-numpy)
LINT_PACKAGES=(clang-format clang-tidy python3-venv)
FUZZ_PACKAGES=(clang libclang-rt-dev llvm python3)

say() {
    printf '%s\n' "$@" >&2
}

# Looks for what a package provides, so that a copy from elsewhere counts.
is_present() {
    case $1 in
    gcc) ${CC:-cc} --version ;;
    libc6-dev) echo '#include <stdio.h>' | ${CC:-cc} -E - ;;
    ninja-build) command -v ninja ;;
    libjansson-dev) pkg-config --exists jansson ;;
    libyaml-dev) pkg-config --exists yaml-0.1 ;;
    libopenblas-dev) pkg-config --exists openblas ;;
    libcmocka-dev) pkg-config --exists cmocka ;;
    libclang-rt-dev) compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" ;;
    llvm) command -v llvm-symbolizer ;;
    slurm-client) command -v sbatch ;;
    slurmctld | slurmd) PATH=$PATH:/usr/sbin command -v "$1" ;;
    locales) test -d /usr/share/i18n/locales ;;
    libbenchmark-tools) test -f /usr/share/benchmark/compare.py ;;
    python3-venv) "$python" -c 'import ensurepip' ;;
    python3-*) "$python" -c "import ${1#python3-}" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

install_missing() {
    local package missing=() as_root=()
    for package; do
        is_present "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if is_present apt-get && is_present "${as_root[0]:-env}"; then
        say "Installing ${missing[*]}"
        # One source that cannot be reached need not stop the others.
        "${as_root[@]}" apt-get update -qq || true
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2 && return
    fi
    say "Install these, by their names on Debian and Ubuntu, and try again: ${missing[*]}"
    exit 3
}

# configure SOURCE BUILD [meson options]
# Configuring each time finds what has been installed since. A build folder holds absolute paths, so
# one that has moved, or whose checkout has, starts afresh with its options kept.
configure() {
    local source=$1 folder=$2 how=() log
    shift 2
    if [ -f "$folder/meson-private/coredata.dat" ]; then
        how=(--wipe)
        if grep -qsF "\"source\": \"$source\", \"build\": \"$folder\"" \
            "$folder/meson-info/meson-info.json"; then
            how=(--reconfigure)
        fi
    fi
    say "Building in $folder"
    if ! log=$(meson setup "${how[@]}" "$@" "$folder" "$source" 2>&1); then
        say "$log"
        exit 3
    fi
}

# build_in BUILD [targets]
build_in() {
    local log
    if [ -t 2 ]; then
        ninja -C "$@" >&2
    elif ! log=$(ninja -C "$@" 2>&1); then
        say "$log"
        return 1
    fi
}

configure_and_build() {
    configure "$@" && build_in "$2"
}

# build_product [meson options]
# The toolkit is asked for before the build, which would be in vain without it.
build_product() {
    install_missing "${BUILD_PACKAGES[@]}"
    configure "$root" "$build" "$@"
    require_toolkit_for_gpu
    build_in "$build" product
}

# .ci/run builds once, and then runs scripts side by side that must not configure under each other.
build_checkout() {
    [ "${STEPTUNE_BUILT-}" = "$build" ] || configure_and_build "$root" "$build"
}

has_gpu() {
    case ${CUDA_VISIBLE_DEVICES-all} in "" | -1) return 1 ;; esac
    compgen -G '/dev/nvidia[0-9]*' >/dev/null || [ -e /usr/lib/wsl/lib/libcuda.so.1 ]
}

built_with_cuda() {
    grep -q -e -DST_HAVE_CUDA=1 "$build/compile_commands.json"
}

# The toolkit is gigabytes, from a source of NVIDIA's own, so installing it is left to the user.
require_toolkit_for_gpu() {
    if has_gpu && ! built_with_cuda; then
        say "This machine has an NVIDIA GPU, but the build found no CUDA toolkit of version 12.9 or later." \
            "Install one from https://developer.nvidia.com/cuda-downloads (with NVIDIA's apt source:" \
            "apt install cuda-toolkit-13-0), set CUDA_HOME unless it is in /usr/local/cuda, and try again." \
            "To stay on the CPU instead: CUDA_VISIBLE_DEVICES= $0"
        exit 3
    fi
}
