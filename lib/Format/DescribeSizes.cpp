//===- DescribeSizes.cpp - Sizes as formulas ------------------------------===//
// Sizes share operands, so a formula in full could be exponentially long. An
// operand that is too long is left out, which bounds the text of each size.
//===----------------------------------------------------------------------===//

#include "snug/Format/Sizes.h"

namespace snug::format {
namespace {

constexpr size_t maxOperandLength = 120;

/// How tightly a formula holds together.
enum class Precedence : uint8_t { Comparison, Sum, Product, Atom };

Precedence getPrecedence(Size::Kind kind) {
  switch (kind) {
  case Size::Kind::Less:
  case Size::Kind::Equal:
    return Precedence::Comparison;
  case Size::Kind::Add:
  case Size::Kind::Subtract:
    return Precedence::Sum;
  case Size::Kind::Multiply:
  case Size::Kind::FloorDivide:
    return Precedence::Product;
  default:
    return Precedence::Atom;
  }
}

/// `earlier` has the formulas of its operands.
std::string describeFormula(const Size &size, std::span<const Size> sizes,
                            std::span<const std::string> earlier) {
  auto operand = [&](uint32_t position, Precedence least) -> std::string {
    const std::string &text = earlier[position];
    if (text.size() > maxOperandLength)
      return "...";
    return getPrecedence(sizes[position].kind) < least ? "(" + text + ")"
                                                       : text;
  };
  auto join = [&](Precedence left, const char *sign, Precedence right) {
    return operand(size.left, left) + sign + operand(size.right, right);
  };
  using enum Precedence;
  switch (size.kind) {
  case Size::Kind::Input:
  case Size::Kind::Data:
    return size.name;
  case Size::Kind::Constant:
    return std::to_string(size.lower);
  case Size::Kind::Add:
    if (const Size &right = sizes[size.right];
        right.kind == Size::Kind::Constant && right.lower < 0)
      return operand(size.left, Sum) + " - " + earlier[size.right].substr(1);
    return join(Sum, " + ", Sum);
  case Size::Kind::Subtract:
    return join(Sum, " - ", Product);
  case Size::Kind::Multiply:
    return join(Product, " * ", Atom);
  case Size::Kind::FloorDivide:
    return join(Product, " / ", Atom);
  case Size::Kind::Min:
    return "min(" + join(Comparison, ", ", Comparison) + ")";
  case Size::Kind::Max:
    return "max(" + join(Comparison, ", ", Comparison) + ")";
  case Size::Kind::Less:
    return join(Sum, " < ", Sum);
  default:
    return join(Sum, " == ", Sum);
  }
}

} // namespace

std::vector<std::string> describeSizes(std::span<const Size> sizes) {
  std::vector<std::string> formulas;
  formulas.reserve(sizes.size());
  for (const Size &size : sizes)
    formulas.push_back(describeFormula(size, sizes, formulas));
  return formulas;
}

std::string describeShape(const Tensor &tensor,
                          std::span<const std::string> formulas) {
  if (tensor.sizes.empty())
    return describeShape(tensor.shape);
  std::string text;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    int32_t position = tensor.sizes[axis];
    text += axis == 0 ? "" : "x";
    text += position < 0 ? std::to_string(tensor.shape[axis])
                         : "{" + formulas[position] + "}";
  }
  return text;
}

} // namespace snug::format
