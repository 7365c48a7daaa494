//===- Attributes.cpp - Parse, print and verify the attributes ------------===//

#include "snug/Dialect/Snug.h"

#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/TargetFields.h"

using namespace mlir;
using namespace snug;

/// `<key = value, ...>`; null after an error.
static DictionaryAttr parseFields(AsmParser &parser) {
  NamedAttrList fields;
  auto parseField = [&]() -> ParseResult {
    SMLoc place = parser.getCurrentLocation();
    StringRef key;
    Attribute value;
    if (parser.parseKeyword(&key) || parser.parseEqual() ||
        parser.parseAttribute(value))
      return failure();
    if (fields.set(key, value))
      return parser.emitError(place) << "'" << key << "' is given twice";
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseField))
    return nullptr;
  return fields.getDictionary(parser.getContext());
}

Attribute TargetAttr::parse(AsmParser &parser, Type) {
  SMLoc place = parser.getCurrentLocation();
  DictionaryAttr fields = parseFields(parser);
  if (!fields)
    return nullptr;
  Result<Target> target = convertToTarget(fields);
  if (target.ok())
    return get(parser.getContext(), *target);
  parser.emitError(place, target.error().message);
  return nullptr;
}

void TargetAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(
      listFields(getValue()), printer, [&](const TargetField &field) {
        printer << field.key << " = ";
        if (const auto *text = std::get_if<std::string>(&field.value))
          printer.printString(*text);
        else
          printer << field.text;
      });
  printer << ">";
}

Attribute ConfigAttr::parse(AsmParser &parser, Type) {
  SMLoc place = parser.getCurrentLocation();
  DictionaryAttr fields = parseFields(parser);
  return fields
             ? parser.getChecked<ConfigAttr>(place, parser.getContext(), fields)
             : nullptr;
}

void ConfigAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(getFields(), printer, [&](NamedAttribute field) {
    printer << field.getName().getValue() << " = "
            << cast<IntegerAttr>(field.getValue()).getInt();
  });
  printer << ">";
}

LogicalResult ConfigAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 DictionaryAttr fields) {
  for (NamedAttribute field : fields)
    if (auto number = dyn_cast<IntegerAttr>(field.getValue());
        !number || !number.getType().isSignlessInteger(64))
      return emitError() << "'" << field.getName().getValue()
                         << "' must be an integer, not " << field.getValue();
  return success();
}

LogicalResult
BudgetStepAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                       StringRef kind, StringRef, StringRef, int64_t,
                       FloatAttr) {
  if (!llvm::is_contained<StringRef>({"split", "recompute", "stream", "spill"},
                                     kind))
    return emitError()
           << "a budget's step is split, recompute, stream or spill, not '"
           << kind << "'";
  return success();
}
