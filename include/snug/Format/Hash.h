//===- Hash.h - The released names of Support/Hash.h ------------*- C++ -*-===//

#ifndef SNUG_FORMAT_HASH_H
#define SNUG_FORMAT_HASH_H

#include "snug/Support/Hash.h"

namespace snug::format {

using snug::Hash;      // NOLINT(misc-unused-using-decls)
using snug::hashBytes; // NOLINT(misc-unused-using-decls)

} // namespace snug::format

#endif // SNUG_FORMAT_HASH_H
