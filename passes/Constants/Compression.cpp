//===- Compression.cpp - What the compressing passes leave ----------------===//

#include "snug/Passes/Compression.h"

#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;

static CompressionAttr toAttribute(ModuleOp module,
                                   const Compression &compression) {
  Builder builder(module);
  builder.getContext()->getOrLoadDialect<SnugDialect>();
  SmallVector<StoredWeightAttr> weights;
  for (const WeightOutcome &weight : compression.weights)
    weights.push_back(builder.getAttr<StoredWeightAttr>(
        weight.name, weight.location, weight.whyKept, weight.originalBytes,
        weight.storedBytes, builder.getF64FloatAttr(weight.relativeRmsError),
        builder.getF64FloatAttr(weight.maxAbsoluteError)));
  return builder.getAttr<CompressionAttr>(compression.format, weights);
}

static Compression fromAttribute(CompressionAttr record) {
  if (!record)
    return {};
  Compression compression{record.getFormat().str()};
  for (StoredWeightAttr weight : record.getWeights())
    compression.weights.push_back(
        {weight.getWeight().str(), weight.getLocation().str(),
         weight.getKept().str(), weight.getOriginalBytes(),
         weight.getStoredBytes(), weight.getRmsError().getValueAsDouble(),
         weight.getMaxError().getValueAsDouble()});
  return compression;
}

void snug::setCompression(ModuleOp module, const Compression &compression) {
  attr::compression.set(module, toAttribute(module, compression));
}

Compression snug::getCompression(ModuleOp module) {
  return fromAttribute(attr::compression.get(module));
}

void snug::setStateCompression(ModuleOp module,
                               const Compression &compression) {
  attr::stateCompression.set(module, toAttribute(module, compression));
}

Compression snug::getStateCompression(ModuleOp module) {
  return fromAttribute(attr::stateCompression.get(module));
}
