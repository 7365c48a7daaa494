#!/usr/bin/env bash
# Checks libsnug.so from outside: check-library.sh LIBRARY HEADER
set -euo pipefail

echo "It exports just the functions of the header."
diff <(nm -D --defined-only "$1" | awk '{print $3}' | sort) \
  <(grep -oE 'snug_[a-z_]+\(' "$2" | tr -d '(' | sort)

echo "It needs only the C and C++ run-time libraries."
if readelf -d "$1" | grep NEEDED | grep -vE '\[(lib(c|m|dl|pthread|gcc_s|unwind|(std)?c\+\+(abi)?)\.so|ld-linux)'; then
  exit 1
fi

stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT
strip -o "$stripped" "$1"
size=$(stat -c %s "$stripped")
echo "Stripped, it has $size bytes, and must stay under 1 MiB."
((size < 1 << 20))
