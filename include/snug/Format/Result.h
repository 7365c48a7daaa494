//===- Result.h - The released path of Support/Result.h ---------*- C++ -*-===//

#ifndef SNUG_FORMAT_RESULT_H
#define SNUG_FORMAT_RESULT_H

#include "snug/Support/Result.h" // IWYU pragma: export

#endif // SNUG_FORMAT_RESULT_H
