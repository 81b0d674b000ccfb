# shellcheck shell=bash
# What scripts/demo, scripts/test and .ci/run share. Sourcing it moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

build_root=${JOINERY_BUILD_ROOT:-$PWD/build}
lock_file=$PWD/scripts/common.sh
jobs=${JOINERY_JOBS:-$(getconf _NPROCESSORS_ONLN)}

# NVIDIA's installers leave nvcc off the PATH.
if ! command -v nvcc >/dev/null && [[ -x /usr/local/cuda/bin/nvcc ]]; then PATH=$PATH:/usr/local/cuda/bin; fi

fail() {
  echo "error: $*" >&2
  exit 1
}

# install_packages [COMMAND:]PACKAGE...
# Installs the Debian or Ubuntu packages that are missing. One is not missing if its COMMAND is on the PATH.
# Scripts that run side by side take turns, by a lock on this file.
install_packages() {
  (
    if command -v flock >/dev/null; then flock 9; fi
    install_missing_packages "$@"
  ) 9<"$lock_file"
}

install_missing_packages() {
  local item missing=() as_root=()
  for item in "$@"; do
    if [[ $item == *:* ]] && command -v "${item%%:*}" >/dev/null; then continue; fi
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "${item#*:}" 2>/dev/null) == installed ]]; then continue; fi
    missing+=("${item#*:}")
  done
  if ((${#missing[@]} == 0)); then return; fi
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get. Going on, assuming that it has its own versions of: ${missing[*]}" >&2
    return
  fi
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "this needs packages that only root can install: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

install_build_tools() { install_packages c++:g++ cmake:cmake ninja:ninja-build; }

install_test_packages() {
  install_build_tools
  install_packages catch2 libsqlite3-dev
}

install_benchmark_packages() {
  install_build_tools
  # unordered_flat_map came in Boost 1.81. Debian 12 has that beside its default, 1.74.
  local boost=libboost-dev
  if grep -qs 'VERSION_CODENAME=bookworm' /etc/os-release; then boost=libboost1.81-dev; fi
  install_packages libbenchmark-dev libabsl-dev robin-map-dev "$boost"
}

# configure PRESET [CMAKE_OPTION...]
configure() { cmake --preset "$1" -B "$build_root/$1" --log-level=WARNING "${@:2}"; }

# build FOLDER [TARGET...]
build() {
  local targets=("${@:2}")
  cmake --build "$build_root/$1" --parallel "$jobs" --target "${targets[@]:-all}"
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
  ctest --test-dir "$build_root/$1" --parallel "$jobs" --timeout 1500 --output-on-failure --no-tests=error "${@:2}"
}

# tidy_files BUILD_FOLDER
# Runs clang-tidy on the files that the standard input lists. It is told to read g++'s standard library, because the
# system's may be older.
tidy_files() {
  install_packages clang-tidy-22 </dev/null
  cp .clang-tidy "$1" # for generated sources
  xargs -d '\n' -n1 -P"$jobs" clang-tidy-22 --quiet -p "$1" --extra-arg=-fno-caret-diagnostics \
    --extra-arg=--gcc-install-dir="$(dirname "$(g++ -print-libgcc-file-name)")"
}

# run_stages [STAGE...]
# Calls the function stage_STAGE for each of those named, or else for each in the caller's array all_stages.
# shellcheck disable=SC2154
run_stages() {
  local stage started stages=("${@:-${all_stages[@]}}")
  for stage in "${stages[@]}"; do
    declare -F "stage_$stage" >/dev/null || fail "there is no stage $stage; the stages are: ${all_stages[*]}"
  done
  for stage in "${stages[@]}"; do
    echo "== $stage"
    started=$SECONDS
    "stage_$stage"
    echo "== $stage passed in $((SECONDS - started)) s"
  done
}
