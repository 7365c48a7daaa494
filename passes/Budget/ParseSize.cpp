//===- ParseSize.cpp - Sizes as people write them -------------------------===//

#include "snug/Passes/Budget.h"
#include "llvm/ADT/StringSwitch.h"

using llvm::StringRef;

std::optional<uint64_t> snug::parseSize(StringRef text) {
  StringRef unit = text.ltrim("0123456789."),
            digits = text.drop_back(unit.size());
  double factor = llvm::StringSwitch<double>(unit.ltrim(' '))
                      .CasesLower({"", "b"}, 1)
                      .CaseLower("kib", 0x1p10)
                      .CaseLower("mib", 0x1p20)
                      .CaseLower("gib", 0x1p30)
                      .CaseLower("tib", 0x1p40)
                      .CaseLower("kb", 1e3)
                      .CaseLower("mb", 1e6)
                      .CaseLower("gb", 1e9)
                      .CaseLower("tb", 1e12)
                      .Default(0);
  double number = 0;
  if (factor == 0 || digits.trim('.').empty() || digits.getAsDouble(number) ||
      number * factor > 0x1p53)
    return std::nullopt;
  return uint64_t(number * factor);
}
