//===- Compression.cpp - What snug-compress-weights leaves ----------------===//

#include "snug/Passes/Compression.h"

#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;

void snug::setCompression(ModuleOp module, const Compression &compression) {
  Builder builder(module);
  builder.getContext()->getOrLoadDialect<SnugDialect>();
  SmallVector<StoredWeightAttr> weights;
  for (const WeightOutcome &weight : compression.weights)
    weights.push_back(builder.getAttr<StoredWeightAttr>(
        weight.name, weight.location, weight.whyKept, weight.originalBytes,
        weight.storedBytes, builder.getF64FloatAttr(weight.relativeRmsError),
        builder.getF64FloatAttr(weight.maxAbsoluteError)));
  attr::compression.set(
      module, builder.getAttr<CompressionAttr>(compression.format, weights));
}

Compression snug::getCompression(ModuleOp module) {
  CompressionAttr record = attr::compression.get(module);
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
