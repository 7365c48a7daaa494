//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//

#ifndef SNUG_TENSORIO_NPY_H
#define SNUG_TENSORIO_NPY_H

#include "snug/TensorIO/Array.h"

#include <span>

namespace snug::format {

/// Versions 1 to 3, with bools, integers or floats in any byte or axis order.
Result<Array> parseNpy(std::span<const std::byte> bytes);
Result<Array> readNpy(const std::string &path);

/// The file appears whole or not at all.
Status writeNpy(const std::string &path, const Array &array);

} // namespace snug::format

#endif // SNUG_TENSORIO_NPY_H
