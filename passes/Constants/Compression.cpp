//===- Compression.cpp - What snug-compress-weights leaves ----------------===//

#include "snug/Passes/Compression.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace snug;

constexpr StringLiteral compressionAttrName = "snug.compression";

void snug::setCompression(ModuleOp module, const Compression &compression) {
  Builder builder(module);
  SmallVector<Attribute> weights;
  for (const WeightOutcome &weight : compression.weights)
    weights.push_back(builder.getDictionaryAttr(
        {{"name", builder.getStringAttr(weight.name)},
         {"location", builder.getStringAttr(weight.location)},
         {"kept", builder.getStringAttr(weight.whyKept)},
         {"original_bytes", builder.getI64IntegerAttr(weight.originalBytes)},
         {"stored_bytes", builder.getI64IntegerAttr(weight.storedBytes)},
         {"rms_error", builder.getF64FloatAttr(weight.relativeRmsError)},
         {"max_error", builder.getF64FloatAttr(weight.maxAbsoluteError)}}));
  module->setAttr(compressionAttrName,
                  builder.getDictionaryAttr(
                      {{"format", builder.getStringAttr(compression.format)},
                       {"weights", builder.getArrayAttr(weights)}}));
}

// The attribute may come from a user's file, so any field may be missing.

static std::string getText(DictionaryAttr fields, StringRef name) {
  auto text = fields.getAs<StringAttr>(name);
  return text ? text.str() : "";
}

static uint64_t getCount(DictionaryAttr fields, StringRef name) {
  auto count = fields.getAs<IntegerAttr>(name);
  return count ? count.getValue().getLimitedValue() : 0;
}

static double getReal(DictionaryAttr fields, StringRef name) {
  auto real = fields.getAs<FloatAttr>(name);
  return real ? real.getValueAsDouble() : 0;
}

Compression snug::getCompression(ModuleOp module) {
  auto record = module->getAttrOfType<DictionaryAttr>(compressionAttrName);
  auto weights = record ? record.getAs<ArrayAttr>("weights") : nullptr;
  if (!weights)
    return {};
  Compression compression{getText(record, "format")};
  for (Attribute weight : weights)
    if (auto fields = dyn_cast<DictionaryAttr>(weight))
      compression.weights.push_back(
          {getText(fields, "name"), getText(fields, "location"),
           getText(fields, "kept"), getCount(fields, "original_bytes"),
           getCount(fields, "stored_bytes"), getReal(fields, "rms_error"),
           getReal(fields, "max_error")});
  return compression;
}
