//===- CompressionReport.cpp - Each weight's error ------------------------===//

#include "CompressionReport.h"

#include "JsonText.h"
#include "snug/Emit/Report.h"
#include "llvm/Support/FormatVariadic.h"

using namespace snug;
using llvm::formatv;

static void writeWeight(llvm::json::OStream &json, const WeightOutcome &weight,
                        bool hasErrors) {
  json.attribute("name", toText(weight.name));
  json.attribute("location", toText(weight.location));
  json.attribute("original_bytes", weight.originalBytes);
  json.attribute("stored_bytes", weight.storedBytes);
  if (hasErrors) {
    json.attribute("relative_rms_error", weight.relativeRmsError);
    json.attribute("max_absolute_error", weight.maxAbsoluteError);
  }
  if (!weight.whyKept.empty())
    json.attribute("kept", weight.whyKept);
}

static void writeOutcomes(llvm::json::OStream &json, llvm::StringRef key,
                          const Compression &compression, bool areWeights) {
  if (compression.format.empty())
    return;
  json.attributeObject(key, [&] {
    json.attribute("format", compression.format);
    json.attributeArray(areWeights ? "weights" : "states", [&] {
      for (const WeightOutcome &weight : compression.weights)
        json.object([&] { writeWeight(json, weight, areWeights); });
    });
  });
}

void snug::writeCompression(llvm::json::OStream &json,
                            const Compression &compression) {
  writeOutcomes(json, "compression", compression, /*areWeights=*/true);
}

void snug::writeStateCompression(llvm::json::OStream &json,
                                 const Compression &compression) {
  writeOutcomes(json, "state_compression", compression, /*areWeights=*/false);
}

void snug::printStateCompression(llvm::raw_ostream &stream,
                                 const Compression &compression) {
  if (compression.format.empty())
    return;
  uint64_t originalBytes = 0, storedBytes = 0;
  for (const WeightOutcome &state : compression.weights) {
    originalBytes += state.originalBytes;
    storedBytes += state.storedBytes;
    if (!state.whyKept.empty())
      stream << "state @" << state.name << " is not " << compression.format
             << ": " << state.whyKept << "\n";
  }
  if (compression.weights.empty())
    stream << "no state is large enough to compress\n";
  else
    stream << formatSize(originalBytes) << " of state is held in "
           << formatSize(storedBytes) << "\n\n";
}

void snug::printCompression(llvm::raw_ostream &stream,
                            const Compression &compression) {
  if (compression.format.empty())
    return;
  if (compression.weights.empty()) {
    stream << "no weight is large enough to compress\n";
    return;
  }
  constexpr const char *row = "{0,11} {1,11} {2,13} {3,14}  {4}\n";
  stream << formatv(row, "before", compression.format, "relative RMS",
                    "largest error", "weight");
  for (const WeightOutcome &weight : compression.weights) {
    std::string before = formatSize(weight.originalBytes);
    if (weight.whyKept.empty())
      stream << formatv(row, before, formatSize(weight.storedBytes),
                        formatv("{0:e2}", weight.relativeRmsError),
                        formatv("{0:e2}", weight.maxAbsoluteError),
                        "@" + weight.name);
    else
      stream << formatv(row, before, "kept", "", "",
                        "@" + weight.name + ": " + weight.whyKept);
  }
  stream << "\n";
}
