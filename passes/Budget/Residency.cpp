//===- Residency.cpp - Choose the constants that stay on the device -------===//

#include "TradeOffs.h"

#include "snug/Dialect/Annotations.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

/// An upload takes as long to start as to copy this many bytes.
constexpr int64_t uploadStartBytes = 16 << 10;

namespace {
/// The uploads of a module, with the steps of all bodies in one row.
struct Traffic {
  struct Use {
    size_t step;
    int64_t sizeBytes;
  };
  struct Weight {
    int64_t sizeBytes = 0;
    /// In one call.
    int64_t uploadedBytes = 0, uploadCount = 0;
    SmallVector<Use> uses;
  };

  explicit Traffic(BudgetModel &model) {
    (void)forEachBody(model, [&](Block &body, int64_t outerBytes) {
      ArenaForecast forecast(body, model, outerBytes);
      int64_t trips = 1;
      for (auto loop = body.getParent()->getParentOfType<LoopOp>(); loop;
           loop = loop->getParentOfType<LoopOp>())
        trips = std::min<int64_t>(
            trips * std::min<uint64_t>(loop.getCount().value_or(16), 1024),
            1024);
      for (auto [step, op] : llvm::enumerate(forecast.steps))
        if (isa<DispatchOp, UploadOp>(op))
          addUses(model, cast<DestinationStyleOpInterface>(op),
                  liveBytes.size() + step, trips);
      llvm::append_range(liveBytes, forecast.liveBytes);
      llvm::append_range(streamedBytes, forecast.streamedBytes);
      return success();
    });
  }

  void addUses(BudgetModel &model, DestinationStyleOpInterface op, size_t step,
               int64_t trips) {
    for (Value input : op.getDpsInputs()) {
      ConstantOp constant = model.findConstant(input);
      if (!constant)
        continue;
      Weight &weight = weights[constant];
      weight.sizeBytes =
          int64_t(llvm::alignTo(*getSizeBytes(constant.getTensorType()),
                                model.target.alignmentBytes));
      bool takesRows = isa<UploadOp>(op);
      int64_t sizeBytes =
          takesRows ? model.getBytes(op->getResult(0))
                    : model.getUploadBytes(input, Box::ofWhole(input));
      weight.uploadedBytes += sizeBytes * trips;
      weight.uploadCount += trips;
      if (!takesRows)
        weight.uses.push_back({step, sizeBytes});
    }
  }

  int64_t countResidentBytes() const {
    int64_t sizeBytes = 0;
    for (const auto &[constant, weight] : weights)
      sizeBytes += attr::streamed.isOn(constant) ? 0 : weight.sizeBytes;
    return sizeBytes;
  }

  int64_t findPeakBytes(unsigned lookahead, int64_t maxUploadBytes) const {
    int64_t peakBytes = 0;
    for (auto [live, streamed] : llvm::zip_equal(liveBytes, streamedBytes))
      peakBytes =
          std::max(peakBytes,
                   live + std::min(streamed, maxUploadBytes) * (1 + lookahead));
    return peakBytes;
  }

  llvm::MapVector<Operation *, Weight> weights;
  std::vector<int64_t> liveBytes, streamedBytes;
};
} // namespace

int64_t snug::countResidentBytes(BudgetModel &model) {
  return Traffic(model).countResidentBytes();
}

int64_t snug::findPeakBytes(BudgetModel &model) {
  return Traffic(model).findPeakBytes(model.lookahead, INT64_MAX);
}

void snug::keepResident(BudgetModel &model, int64_t limitBytes,
                        int64_t maxUploadBytes) {
  Traffic traffic(model);
  limitBytes -= traffic.countResidentBytes();
  auto weights = traffic.weights.takeVector();
  auto getSaving = [](const Traffic::Weight &weight) {
    return double(weight.uploadedBytes +
                  weight.uploadCount * uploadStartBytes) /
           double(std::max<int64_t>(weight.sizeBytes, 1));
  };
  llvm::stable_sort(weights, [&](const auto &a, const auto &b) {
    return getSaving(a.second) > getSaving(b.second);
  });
  for (auto &[constant, weight] : weights) {
    if (!attr::streamed.isOn(constant) || weight.sizeBytes > limitBytes)
      continue;
    for (auto [step, sizeBytes] : weight.uses)
      traffic.streamedBytes[step] -= sizeBytes;
    if (weight.sizeBytes +
            traffic.findPeakBytes(model.lookahead, maxUploadBytes) <=
        limitBytes) {
      attr::streamed.remove(constant);
      limitBytes -= weight.sizeBytes;
      continue;
    }
    for (auto [step, sizeBytes] : weight.uses)
      traffic.streamedBytes[step] += sizeBytes;
  }
}

std::optional<TakenStep> snug::describeStreaming(BudgetModel &model) {
  Traffic traffic(model);
  int64_t count = 0, storedBytes = 0, uploadedBytes = 0;
  for (const auto &[constant, weight] : traffic.weights) {
    if (!attr::streamed.isOn(constant))
      continue;
    ++count;
    storedBytes += weight.sizeBytes;
    uploadedBytes += weight.uploadedBytes;
  }
  if (count == 0)
    return std::nullopt;
  return TakenStep{
      "stream", UnknownLoc::get(model.module.getContext()),
      llvm::formatv("{0} of {1} constants, with {2} bytes, stay in the file; "
                    "{3} bytes are uploaded, with a lookahead of {4}",
                    count, traffic.weights.size(), storedBytes, uploadedBytes,
                    model.lookahead),
      model.estimateUploadCost(uploadedBytes)};
}
