//===- Bounds.cpp - The ranges that the user gives to sizes ---------------===//

#include "Bounds.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace snug;

constexpr StringLiteral fallbackName = "*";

FailureOr<Bounds> Bounds::parse(ArrayRef<std::string> texts,
                                MLIRContext *context) {
  Bounds bounds;
  for (StringRef text : texts) {
    auto refuse = [&] {
      return emitError(UnknownLoc::get(context), "the bound '") << text << "' ";
    };
    auto [name, numbers] = text.rsplit('=');
    auto [least, most] = numbers.contains("..")
                             ? numbers.split("..")
                             : std::pair(StringRef("0"), numbers);
    SizeRange range;
    if (name.empty() || least.trim().getAsInteger(10, range.lower) ||
        most.trim().getAsInteger(10, range.upper))
      return refuse() << "should look like n=512 or n=8..512";
    if (range.lower < 0 || range.lower > range.upper || range.upper > INT32_MAX)
      return refuse() << "needs 0 <= least <= most <= " << INT32_MAX;
    auto [place, isNew] = bounds.ranges.try_emplace(name.str(), range);
    if (!isNew && (place->second.lower != range.lower ||
                   place->second.upper != range.upper))
      return refuse() << "contradicts an earlier one";
  }
  return bounds;
}

std::optional<SizeRange> Bounds::lookUp(StringRef name) {
  names.insert(name.str());
  auto found = ranges.find(name);
  return found == ranges.end() ? std::nullopt : std::optional(found->second);
}

std::optional<SizeRange> Bounds::getFallback() const {
  auto found = ranges.find(fallbackName);
  return found == ranges.end() ? std::nullopt : std::optional(found->second);
}

LogicalResult Bounds::checkAreUsed(MLIRContext *context) const {
  bool areUsed = true;
  for (const std::string &name : llvm::make_first_range(ranges)) {
    if (name == fallbackName || names.contains(name))
      continue;
    emitError(UnknownLoc::get(context), "there is a bound for '")
        << name << "', but "
        << (names.empty()
                ? "no size varies"
                : "the sizes are '" + llvm::join(names, "', '") + "'");
    areUsed = false;
  }
  return success(areUsed);
}

std::string snug::suggestBound(StringRef name) {
  bool isPlain = llvm::all_of(name, [](char letter) {
    return llvm::isAlnum(letter) || StringRef("_./:-").contains(letter);
  });
  if (isPlain)
    return "--bounds=" + name.str() + "=512";
  return "--bounds='" + llvm::join(llvm::split(name, '\''), "'\\''") + "=512'";
}
