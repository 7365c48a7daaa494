//===- HostRoutines.cpp - A sort and a Fourier transform in C++ -----------===//
// Weakness: a transform takes n times the sum of the prime factors of n.
//===----------------------------------------------------------------------===//

#include "HostRoutines.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

#include <numbers>
#include <numeric>
#include <vector>

using namespace snug;

/// Replaces each line of an outer x length x inner array by `change` of it.
template <typename Element, typename Change>
static void changeLines(Element *data, int64_t outer, int64_t length,
                        int64_t inner, Change change) {
  std::vector<Element> line(length);
  for (int64_t number = 0; number < outer * inner; ++number) {
    Element *first = data + number / inner * length * inner + number % inner;
    for (int64_t step = 0; step < length; ++step)
      line[step] = first[step * inner];
    for (auto [step, element] : llvm::enumerate(change(line)))
      first[step * inner] = element;
  }
}

void snug::sortOnHost(int64_t *data, int64_t outer, int64_t length,
                      int64_t inner, int64_t options) {
  auto isLess = [&](int64_t left, int64_t right) {
    if (options & HostOption::Reversed)
      std::swap(left, right);
    if (!(options & HostOption::Real))
      return options & HostOption::Unsigned ? uint64_t(left) < uint64_t(right)
                                            : left < right;
    auto a = llvm::bit_cast<double>(left), b = llvm::bit_cast<double>(right);
    return a < b || (std::isnan(b) && !std::isnan(a));
  };
  changeLines(data, outer, length, inner,
              [&](const std::vector<int64_t> &keys) {
                std::vector<int64_t> order(length);
                std::iota(order.begin(), order.end(), 0);
                llvm::stable_sort(order, [&](int64_t a, int64_t b) {
                  return isLess(keys[a], keys[b]);
                });
                return order;
              });
}

using Signal = std::vector<std::complex<double>>;

/// Of every `stride`th element of `signal` from `first` on.
static Signal transformPart(const Signal &signal, const Signal &roots,
                            size_t first, size_t stride) {
  size_t length = signal.size() / stride, prime = 2;
  if (length == 1)
    return {signal[first]};
  while (length % prime != 0)
    ++prime;
  Signal spectrum(length);
  for (size_t number = 0; number < prime; ++number) {
    Signal part =
        transformPart(signal, roots, first + number * stride, stride * prime);
    for (size_t k = 0; k < length; ++k)
      spectrum[k] +=
          part[k % part.size()] * roots[number * k % length * stride];
  }
  return spectrum;
}

void snug::transformOnHost(std::complex<double> *data, int64_t outer,
                           int64_t length, int64_t inner, int64_t options) {
  Signal roots(length);
  for (auto [step, root] : llvm::enumerate(roots))
    root =
        std::polar(1.0, (options & HostOption::Reversed ? 2 : -2) *
                            std::numbers::pi * double(step) / double(length));
  changeLines(data, outer, length, inner, [&](Signal &signal) {
    if (options & HostOption::Real) {
      signal[0].imag(0);
      for (int64_t k = length / 2 + 1; k < length; ++k)
        signal[k] = std::conj(signal[length - k]);
      if (length % 2 == 0)
        signal[length / 2].imag(0);
    }
    return transformPart(signal, roots, 0, 1);
  });
}
