//===- ParseSize.cpp - Sizes as people write them -------------------------===//

#include "snug/Support/ParseSize.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace snug {

std::optional<uint64_t> parseSize(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr auto units = std::to_array<Unit>({{"", 1},
                                              {"b", 1},
                                              {"kib", 0x1p10},
                                              {"mib", 0x1p20},
                                              {"gib", 0x1p30},
                                              {"tib", 0x1p40},
                                              {"kb", 1e3},
                                              {"mb", 1e6},
                                              {"gb", 1e9},
                                              {"tb", 1e12}});
  std::string_view number =
      text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(
      std::min(text.find_first_not_of(' ', number.size()), text.size()));
  auto unit = std::ranges::find_if(units, [&](const Unit &each) {
    return std::ranges::equal(text, each.first, {}, [](unsigned char letter) {
      return std::tolower(letter);
    });
  });
  size_t pointCount = std::ranges::count(number, '.');
  if (unit == units.end() || pointCount > 1 || pointCount == number.size())
    return std::nullopt;
  // The C library's functions would take the locale's decimal point.
  double digits = 0, divisor = 1;
  for (size_t position = 0; position < number.size(); ++position) {
    if (number[position] == '.')
      continue;
    digits = digits * 10 + (number[position] - '0');
    divisor *= position > number.find('.') ? 10 : 1;
  }
  double sizeBytes = digits * unit->second / divisor;
  return sizeBytes <= 0x1p53 ? std::optional(uint64_t(sizeBytes))
                             : std::nullopt;
}

} // namespace snug
