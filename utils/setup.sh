# shellcheck shell=bash
# Set-up that the other scripts source. Each step does only what is still missing.

SOURCE_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
SNUG_BUILD_DIR=$(realpath -m "${SNUG_BUILD_DIR:-$SOURCE_DIR/build}")
export SNUG_BUILD_DIR
# For a new build folder; a script may add to them.
CMAKE_FLAGS=()
cd "$SOURCE_DIR" || exit 1

step() { printf '\n== %s\n' "$*"; }

fail() {
  echo "error: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "sudo is missing; run this as root, then try again: $*"
  fi
}

install_packages() {
  command -v apt-get >/dev/null ||
    fail "this script needs Debian's apt-get; elsewhere, install the equivalents of $* and use CMake"
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  step "Installing ${missing[*]}"
  # One unreachable third-party source fails the update, though Debian's own lists arrived.
  as_root apt-get update -qq || echo "warning: some package lists are not up to date" >&2
  apt-cache show libmlir-22-dev &>/dev/null ||
    fail "apt has no LLVM 22; on Debian 12, add the bookworm-security suite to apt's sources"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Installs what it takes to build snug and run it on lavapipe, and any packages given.
install_toolchain() {
  install_packages \
    ccache clang-22 cmake git lld-22 ninja-build pkg-config python3 \
    libmlir-22-dev llvm-22-dev llvm-22-tools mlir-22-tools \
    libvulkan-dev mesa-vulkan-drivers spirv-tools vulkan-validationlayers \
    flatbuffers-compiler libcli11-dev libflatbuffers-dev libgtest-dev libxxhash-dev \
    nlohmann-json3-dev "$@"
}

# Builds the targets given, or everything.
build() {
  step "Building in $SNUG_BUILD_DIR"
  if [[ ! -f $SNUG_BUILD_DIR/build.ninja ]]; then
    LDFLAGS="-fuse-ld=lld ${LDFLAGS:-}" cmake -S "$SOURCE_DIR" -B "$SNUG_BUILD_DIR" -G Ninja \
      -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 "${CMAKE_FLAGS[@]}"
  fi
  cmake --build "$SNUG_BUILD_DIR" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -- "$@"
}

run_ctest() {
  ctest --test-dir "$SNUG_BUILD_DIR" --output-on-failure --no-tests=error --timeout 600 \
    --parallel "$(nproc)"
}

pinned_version() { sed -n "s/^$1==//p" examples/requirements.txt; }

# Puts the packages of requirements-dev.txt first on PATH, and this checkout's snug beside them. They
# take gigabytes, so checkouts with the same pins share one copy in the user's cache.
use_python_environment() {
  local pins prefix
  pins=$(cat requirements-dev.txt examples/requirements.txt | sha256sum | cut -c1-12)
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/snug/python-$pins
  if [[ ! -f $prefix/complete ]]; then
    step "Installing Python packages in $prefix"
    rm -rf "$prefix"
    if command -v micromamba >/dev/null; then
      # PyPI's torch brings the CUDA libraries with it; conda-forge has a build without them.
      micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
        python=3.12 pip "pytorch=$(pinned_version torch)=cpu_generic*" \
        "torchvision=$(pinned_version torchvision)=cpu*"
    else
      install_packages python3-venv
      python3 -m venv "$prefix"
    fi
    "$prefix/bin/python" -m pip install --quiet --root-user-action=ignore -r requirements-dev.txt
    touch "$prefix/complete"
  fi
  PATH=$prefix/bin:$PATH
  export PYTHONPATH=$SOURCE_DIR/python
}

# Makes conda-forge's lavapipe the only Vulkan driver, if micromamba is there to install it.
use_recent_lavapipe() {
  command -v micromamba >/dev/null || return 0
  local version=26.2.3 prefix
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/snug/lavapipe-$version
  export VK_ICD_FILENAMES=$prefix/share/vulkan/icd.d/lvp_icd.x86_64.json
  export VK_DRIVER_FILES=$VK_ICD_FILENAMES
  [[ -f $VK_ICD_FILENAMES ]] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
      "mesa-lavapipe=$version"
}
