//===- TargetAttribute.cpp - The target, kept on the module ---------------===//

#include "snug/Dialect/TargetAttribute.h"

#include "snug/Dialect/Annotations.h"
#include "snug/Format/TargetFields.h"

using namespace mlir;
using namespace snug;

void snug::setTarget(ModuleOp module, const Target &target) {
  module.getContext()->getOrLoadDialect<SnugDialect>();
  attr::target.set(module, TargetAttr::get(module.getContext(), target));
}

static TargetField readField(NamedAttribute attribute) {
  TargetField field{attribute.getName().str()};
  Attribute value = attribute.getValue();
  llvm::raw_string_ostream text(field.text);
  value.print(text, /*elideType=*/true);
  if (auto flag = dyn_cast<BoolAttr>(value))
    field.value = flag.getValue();
  else if (auto number = dyn_cast<IntegerAttr>(value);
           number && number.getValue().isNonNegative())
    field.value = number.getValue().getLimitedValue();
  else if (auto string = dyn_cast<StringAttr>(value))
    field.value = string.str();
  return field;
}

Result<Target> snug::convertToTarget(Attribute attribute) {
  if (auto target = dyn_cast<TargetAttr>(attribute))
    return createTarget(listFields(target.getValue()));
  std::vector<TargetField> fields;
  llvm::transform(cast<DictionaryAttr>(attribute), std::back_inserter(fields),
                  readField);
  return createTarget(fields);
}

Target snug::getTarget(Operation *op) {
  for (; op; op = op->getParentOp()) {
    if (TargetAttr target = attr::target.get(op))
      return target.getValue();
    if (auto fields = op->getAttrOfType<DictionaryAttr>(attr::target.name))
      if (Result<Target> target = convertToTarget(fields); target.ok())
        return *target;
  }
  return {};
}
