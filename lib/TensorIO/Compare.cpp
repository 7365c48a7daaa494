//===- Compare.cpp - Compare a result with a reference --------------------===//

#include "snug/TensorIO/Compare.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace snug::format {
namespace {

double getLargestFiniteMagnitude(const Array &array) {
  double largest = 0;
  for (uint64_t index = 0; index < array.size(); ++index)
    if (double value = array.getFloat(index); std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

bool areClose(double actual, double expected, double bound) {
  if (std::isfinite(actual) && std::isfinite(expected))
    return std::abs(actual - expected) <= bound;
  return actual == expected || (std::isnan(actual) && std::isnan(expected));
}

/// Infinite where either element is not finite.
double getDistance(const Array &actual, const Array &expected, uint64_t index) {
  auto get = [&](const Array &array) {
    return array.type.kind == NumberKind::Float
               ? array.getFloat(index)
               : static_cast<double>(
                     static_cast<int64_t>(array.getInteger(index)));
  };
  double distance = std::abs(get(actual) - get(expected));
  return std::isnan(distance) ? INFINITY : distance;
}

/// `[1, 0, 7]`.
std::string describeIndex(uint64_t flatIndex,
                          const std::vector<uint64_t> &shape) {
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; flatIndex /= shape[axis])
    text.insert(0,
                (axis ? ", " : "") + std::to_string(flatIndex % shape[axis]));
  return "[" + text + "]";
}

} // namespace

Status compareArrays(const Array &actual, const Array &expected,
                     double tolerance, Shown shown) {
  bool isFloat = actual.type.kind == NumberKind::Float;
  double bound = isFloat ? tolerance * getLargestFiniteMagnitude(expected) : 0;
  // Leaves out the bits in which signed and unsigned widening differ.
  uint64_t mask = ~uint64_t{0} >> (64 - 8 * actual.type.elementBytes);
  uint64_t mismatchCount = 0;
  uint64_t chosen = 0;
  for (uint64_t index = 0; index < actual.size(); ++index) {
    bool matches =
        isFloat
            ? areClose(actual.getFloat(index), expected.getFloat(index), bound)
            : ((actual.getInteger(index) ^ expected.getInteger(index)) &
               mask) == 0;
    if (!matches &&
        (mismatchCount++ == 0 ||
         (shown == Shown::Worst && getDistance(actual, expected, index) >
                                       getDistance(actual, expected, chosen))))
      chosen = index;
  }
  if (mismatchCount == 0)
    return {};

  std::ostringstream message;
  message << mismatchCount << " of " << actual.size() << " elements differ";
  if (isFloat)
    message << " by more than " << bound;
  message << (shown == Shown::First ? "; the first" : "; the worst") << ", at "
          << describeIndex(chosen, actual.shape) << ", is "
          << actual.describeElement(chosen) << " instead of "
          << expected.describeElement(chosen);
  return Error{message.str()};
}

} // namespace snug::format
