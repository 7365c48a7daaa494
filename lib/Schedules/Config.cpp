//===- Config.cpp - The choices that shape one kernel ---------------------===//

#include "snug/Schedules/Config.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

ConfigAttr snug::convertToAttribute(MLIRContext *context,
                                    const Config &config) {
  NamedAttrList fields;
  for (auto [key, value] : config)
    fields.append(key, Builder(context).getI64IntegerAttr(value));
  return ConfigAttr::get(context, fields.getDictionary(context));
}

int64_t ConfigReader::read(StringRef key, FieldRange range) {
  keys.push_back(key);
  auto field = config.getFields().getAs<IntegerAttr>(key);
  int64_t value = field ? field.getInt() : 0;
  if (field && range.least <= value && value <= range.most &&
      (!range.isPowerOfTwo || llvm::isPowerOf2_64(value)) &&
      (range.divides == 0 || range.divides % value == 0))
    return value;
  if (!fault.empty())
    return range.least;
  fault = llvm::formatv("'{0}' must be {1} from {2} to {3}", key,
                        range.isPowerOfTwo ? "a power of two" : "an integer",
                        range.least, range.most);
  if (range.divides != 0)
    fault += llvm::formatv(" that divides {0}", range.divides);
  fault += field ? ", not " + std::to_string(value) : ", but is missing";
  return range.least;
}

std::string ConfigReader::findFault() const {
  for (NamedAttribute field : config.getFields())
    if (!llvm::is_contained(keys, field.getName().getValue()))
      return llvm::formatv("'{0}' is unknown; the keys are {1}",
                           field.getName().getValue(), llvm::join(keys, ", "));
  return fault;
}
