#!/usr/bin/env bash
# Builds a wheel that carries the libraries it needs: build_wheel.sh FOLDER [ARGUMENT OF PIP]...
# With -Ccmake.define.SNUG_RUNTIME_ONLY=ON it only runs programs, and carries none.
set -euo pipefail
folder=$(realpath -m "${1:?give the folder for the wheel}")
# shellcheck source=utils/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

install_toolchain python3-venv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/tools"
PATH=$scratch/tools/bin:$PATH
pip install --quiet auditwheel patchelf wheel

step "Building the wheel"
pip wheel --no-deps --wheel-dir "$scratch/built" "${@:2}" "$SOURCE_DIR"
wheel unpack --dest "$scratch/unpacked" "$scratch"/built/*.whl
contents=$(echo "$scratch"/unpacked/*)
# It must share its MLIR with the mlir-opt that loads it, so the wheel's copy would break it.
rm -f "$contents/snug/lib/SnugPlugin.so"

# The licences of the libraries that go in.
licences=$(echo "$contents"/*.dist-info)/licenses
for library in $(ldd "$contents"/snug/bin/* | awk '$2 == "=>" { print $3 }' | sort -u); do
  # dpkg knows some of /usr/lib as /lib.
  library=$(realpath "$library")
  package=$(dpkg-query --search "*${library#/usr}" | cut -d: -f1)
  install -D -m 644 "/usr/share/doc/$package/copyright" "$licences/$package.txt"
done

step "Adding the libraries"
wheel pack --dest-dir "$scratch" "$contents"
auditwheel repair --wheel-dir "$folder" "$scratch"/*.whl
