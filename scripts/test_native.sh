#!/usr/bin/env bash
# Builds the native core without warnings under gcc and clang, and runs its tests under the
# sanitizers, with the x86 loops and without. The checkout's own extension is left alone.
# Usage: scripts/test_native.sh PYTHON [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
shift
tests=(tests/tracing/stats tests/tracing/summary/kinds/test_png.py tests/tracing/summary/test_plan.py
    tests/tracetype/test_native.py tests/tracing/logs/read/test_scanner.py
    tests/tracing/engine/compile/test_shortcuts.py tests/tracing/engine/record/test_native_walks.py
    tests/tracing/engine/compile/test_standing.py tests/tracing/frameworks/test_listing.py
    tests/function_cache/dispatch/test_fingerprint.py)
[ $# -eq 0 ] || tests=("$@")

runtime() { clang -print-file-name="libclang_rt.asan-$(uname -m).so"; }
if ! { command -v gcc && command -v clang && [ -f "$(runtime)" ]; } >/dev/null; then
    root=$([ "$(id -u)" = 0 ] || echo sudo)
    $root apt-get update -qq
    $root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq gcc clang libclang-rt-dev >/dev/null
fi

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
include=$("$python" -c "import sysconfig; print(sysconfig.get_path('include'))")
# Those of setup.py. Python adds -fwrapv, which is left out so that an overflow shows.
flags=(-ffp-contract=off -fno-trapping-math -fno-strict-aliasing -DPy_LIMITED_API=0x030B0000
    -shared -fPIC -Wall -Wextra -Werror -isystem "$include")
sanitizers=(-O2 -g -fsanitize=address,undefined -fno-sanitize-recover=all -shared-libasan)

# Python's own allocator would hide small overflows, and Python frees little at exit.
sanitized() {
    LD_PRELOAD=$(runtime) PYTHONMALLOC=malloc PYTHONPATH=$PWD \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=32 \
        "$python" -m scripts.with_core "$@"
}

check() {
    local name=$1 core=$out/$1/core.abi3.so
    shift
    mkdir "$out/$name"
    for compiler in gcc clang; do
        $compiler -O3 "${flags[@]}" "$@" tracing/_native/*.c -o "$out/$name/$compiler.so"
        $compiler -O3 "${flags[@]}" tracetype/_native.c -o "$out/$name/$compiler.so"
    done
    clang "${sanitizers[@]}" "${flags[@]}" "$@" tracing/_native/*.c -o "$core"
    clang "${sanitizers[@]}" "${flags[@]}" tracetype/_native.c -o "$out/$name/_native.abi3.so"
    if sanitized "$core" --overflow 2>"$out/$name/report" ||
        ! grep -q "AddressSanitizer: heap-buffer-overflow" "$out/$name/report"; then
        cat "$out/$name/report"
        echo "The sanitizer missed a planted overflow, so the tests would prove nothing."
        return 1
    fi
    # A sanitizer ends the process, and with it what pytest has captured from file descriptors.
    sanitized "$core" -q -p no:cacheprovider --capture=sys --basetemp "$out/$name/tmp" "${tests[@]}"
}

check usual >"$out/usual.log" 2>&1 &
usual=$!
check portable -DTRACING_PORTABLE >"$out/portable.log" 2>&1 &
portable=$!
status=0
wait $usual || status=1
wait $portable || status=1
tail -n +1 "$out"/*.log
exit $status
