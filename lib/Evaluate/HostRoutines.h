//===- HostRoutines.h - A sort and a Fourier transform in C++ ---*- C++ -*-===//
// Each works in place, on the lines of an outer x length x inner array.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_EVALUATE_HOSTROUTINES_H
#define SNUG_LIB_EVALUATE_HOSTROUTINES_H

#include <complex>
#include <cstdint>

namespace snug {

/// The bits of `options`.
struct HostOption {
  enum : int64_t {
    /// Descending, or inverse.
    Reversed = 1,
    /// The keys are doubles, or the spectrum is half of a real signal's.
    Real = 2,
    Unsigned = 4,
  };
};

/// Replaces the keys by their indices in sorted order.
void sortOnHost(int64_t *data, int64_t outer, int64_t length, int64_t inner,
                int64_t options);

void transformOnHost(std::complex<double> *data, int64_t outer, int64_t length,
                     int64_t inner, int64_t options);

} // namespace snug

#endif // SNUG_LIB_EVALUATE_HOSTROUTINES_H
