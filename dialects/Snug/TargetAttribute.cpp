//===- TargetAttribute.cpp - The target, kept on the module ---------------===//
// The attribute mirrors the target file field by field, and converts through
// its JSON, so that both have one list of fields and one set of checks.
//===----------------------------------------------------------------------===//

#include "snug/Dialect/TargetAttribute.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace snug;

void snug::setTarget(ModuleOp module, const Target &target) {
  Builder builder(module);
  llvm::json::Value json = cantFail(llvm::json::parse(describeTarget(target)));
  NamedAttrList fields;
  for (const auto &[key, value] : *json.getAsObject()) {
    if (std::optional<bool> flag = value.getAsBoolean())
      fields.set(key, builder.getBoolAttr(*flag));
    else if (std::optional<int64_t> number = value.getAsInteger())
      fields.set(key, builder.getI64IntegerAttr(*number));
    else if (std::optional<StringRef> text = value.getAsString())
      fields.set(key, builder.getStringAttr(*text));
  }
  module->setAttr(targetAttrName, fields.getDictionary(module.getContext()));
}

static llvm::json::Value convertToJson(Attribute attribute) {
  if (auto flag = dyn_cast<BoolAttr>(attribute))
    return flag.getValue();
  if (auto number = dyn_cast<IntegerAttr>(attribute))
    return number.getValue().trySExtValue();
  if (auto text = dyn_cast<StringAttr>(attribute))
    return llvm::json::fixUTF8(text.getValue());
  auto fields = dyn_cast<DictionaryAttr>(attribute);
  if (!fields)
    return nullptr;
  llvm::json::Object object;
  for (NamedAttribute field : fields)
    object[llvm::json::fixUTF8(field.getName())] =
        convertToJson(field.getValue());
  return object;
}

Result<Target> snug::convertToTarget(Attribute attribute) {
  std::string json = llvm::formatv("{0}", convertToJson(attribute));
  return parseTarget(std::as_bytes(std::span(json)));
}

Target snug::getTarget(Operation *op) {
  for (; op; op = op->getParentOp())
    if (Attribute attribute = op->getAttr(targetAttrName))
      return *convertToTarget(attribute); // The verifier has checked it.
  return {};
}
