#!/usr/bin/env bash
# Builds the launcher for other systems, runs its tests there, and checks that each gives the results
# of this machine's launcher: check_ports.sh [aarch64|windows|libc++]...
# aarch64 runs under qemu-user, on Debian's lavapipe for Arm; windows under Wine, on this machine's.
set -euo pipefail
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

ports=("$@")
((${#ports[@]})) || ports=(aarch64 windows libc++)
install_toolchain googletest
build snug-compile snug-run
use_python_environment
host_build=$SNUG_BUILD_DIR
PATH=$host_build/bin:$PATH

# Each of these sets `toolchain` to CMake's flags, and `emulator` to the words that run a program.
prepare_aarch64() {
  install_packages g++-aarch64-linux-gnu mmdebstrap qemu-user
  local root=$SNUG_BUILD_DIR/root
  if [[ ! -d $root ]]; then
    # shellcheck disable=SC1091
    as_root mmdebstrap --variant=extract --arch=arm64 \
      --include=libstdc++6,libvulkan1,mesa-vulkan-drivers,vulkan-validationlayers \
      "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$root.partial"
    mv "$root.partial" "$root"
  fi
  toolchain=(--toolchain "$SOURCE_DIR/cmake/Toolchains/aarch64.cmake")
  emulator=(qemu-aarch64 -cpu cortex-a72 -L "$root")
  export VK_ICD_FILENAMES=$root/usr/share/vulkan/icd.d/lvp_icd.aarch64.json
  # Mesa's layer for choosing a device would be this machine's.
  export NODEVICE_SELECT=1
}

prepare_windows() {
  install_packages g++-mingw-w64-x86-64-posix wine wine64 xvfb
  toolchain=(--toolchain "$SOURCE_DIR/cmake/Toolchains/windows.cmake")
  emulator=(wine)
  suffix=.exe
  export WINEPREFIX=$SNUG_BUILD_DIR/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  # Wine reaches Vulkan through its driver for X.
  coproc screen { exec Xvfb -displayfd 1 -nolisten tcp; }
  # shellcheck disable=SC2064,SC2154
  trap "wineserver --kill; kill $screen_PID" EXIT
  read -r display <&"${screen[0]}"
  export DISPLAY=:$display
  mkdir -p "$WINEPREFIX"
  wineserver --persistent
  wineboot --init
}

# The C++ library of Android and macOS.
prepare_libc++() {
  # Only unpacked: installed, its cxxabi.h would lie among LLVM's headers and break other builds.
  local root=$SNUG_BUILD_DIR/root package
  (cd "$SNUG_BUILD_DIR" && apt-get download -qq libc++-22-dev libc++abi-22-dev)
  for package in "$SNUG_BUILD_DIR"/*.deb; do dpkg --extract "$package" "$root"; done
  find "$root" -name '*.so*' -delete
  # So it is linked statically, and would count in the size of the launcher.
  skipped=library
  export LDFLAGS=-L$root/usr/lib/llvm-22/lib
  toolchain=(-DSNUG_RUNTIME_ONLY=ON -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22
    "-DCMAKE_CXX_FLAGS=-stdlib=libc++ -stdlib++-isystem $root/usr/include/c++/v1 -Qunused-arguments")
}

build_port() {
  local gtest=$SNUG_BUILD_DIR/googletest
  if [[ ! -d $gtest/installed ]]; then
    cmake -S /usr/src/googletest -B "$gtest" -G Ninja "${toolchain[@]}" --no-warn-unused-cli \
      -DBUILD_GMOCK=OFF -DCMAKE_INSTALL_PREFIX="$gtest/installed" -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build "$gtest" --target install
  fi
  cmake -S "$SOURCE_DIR" -B "$SNUG_BUILD_DIR" -G Ninja "${toolchain[@]}" \
    -DGTest_DIR="$gtest/installed/lib/cmake/GTest" \
    -DCMAKE_CROSSCOMPILING_EMULATOR="$(IFS=';' && echo "${emulator[*]}")"
  build
}

# A project in C must get the right C++ library from the installed package.
link_installed() {
  local folder=$SNUG_BUILD_DIR/app
  cmake --install "$SNUG_BUILD_DIR" --prefix "$folder/prefix" >/dev/null
  cat >"$folder/CMakeLists.txt" <<END
cmake_minimum_required(VERSION 3.25)
project(App C)
find_package(Snug REQUIRED)
add_executable(label "$SOURCE_DIR/examples/label.c")
target_link_libraries(label PRIVATE Snug::RuntimeStatic)
END
  cmake -S "$folder" -B "$folder/build" -G Ninja "${toolchain[@]}" --no-warn-unused-cli \
    -DCMAKE_PREFIX_PATH="$folder/prefix"
  cmake --build "$folder/build"
}

samples=$host_build/ports/samples
python utils/port_samples.py write "$samples"

check_port() (
  SNUG_BUILD_DIR=$host_build/ports/$1
  mkdir -p "$SNUG_BUILD_DIR"
  toolchain=() emulator=() suffix='' skipped=none
  "prepare_$1"
  build_port
  link_installed
  step "Testing $1"
  ctest --test-dir "$SNUG_BUILD_DIR" --output-on-failure --no-tests=error --timeout 3600 \
    --exclude-regex "^$skipped\$"
  python utils/port_samples.py compare "$samples" "${emulator[@]}" \
    "$SNUG_BUILD_DIR/bin/snug-run$suffix"
)

for port in "${ports[@]}"; do
  [[ $(type -t "prepare_$port") == function ]] ||
    fail "unknown port '$port'; give aarch64, windows or libc++"
  check_port "$port"
done
