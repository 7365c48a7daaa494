//===- Storage.cpp - Where each tensor is between regions -----------------===//

#include "Storage.h"

#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

void Lives::chooseStorage(const Policy &policy) {
  auto mayRecompute = [&](const Step &step) {
    return llvm::none_of(
        step.inputs, [&](int input) { return graph.data[input].isVariable; });
  };
  for (auto [number, datum] : llvm::enumerate(graph.data)) {
    if (datum.isPinned || datum.readers.empty())
      continue;
    const Step &step = graph.steps[datum.producer];
    Storage storage =
        datum.sizeBytes >= policy.largeBytes ? policy.large : Storage::Held;
    if (step.kind == Step::Assembly)
      storage = policy.joinsLate ? Storage::Recomputed : Storage::Held;
    if (llvm::is_contained(policy.recomputed, datum.value))
      storage = Storage::Recomputed;
    if (storage != Storage::Recomputed || mayRecompute(step))
      lives[number].storage = storage;
  }
}

/// As `snug-reuse-in-place` will: an outer concatenation takes its pieces
/// first.
void Lives::findHomes() {
  for (const Step &step : llvm::reverse(graph.steps)) {
    if (step.kind != Step::Assembly ||
        lives[step.results.front()].storage != Storage::Held)
      continue;
    for (int input : step.inputs) {
      const Datum &piece = graph.data[input];
      if (piece.producer == absent || !piece.takesArena ||
          graph.steps[piece.producer].kind == Step::Fixed ||
          lives[input].home != input)
        continue;
      lives[input].storage = Storage::Held;
      lives[input].home = lives[step.results.front()].home;
    }
  }
}

Lives::Lives(StepGraph &graph, const Policy &policy)
    : graph(graph), lives(graph.data.size()),
      enteringBytes(graph.steps.size() + 1), started(graph.steps.size()) {
  auto end = int(graph.steps.size()) - 1;
  for (auto [number, datum, life] : llvm::enumerate(graph.data, lives)) {
    life.home = datum.viewed == absent ? int(number) : lives[datum.viewed].home;
    life.homeFirst = datum.producer;
    life.last = datum.lasts ? end : datum.producer;
  }
  chooseStorage(policy);
  findHomes();
  for (int number = end; number >= 0; --number) {
    const Step &step = graph.steps[number];
    bool isRecomputed =
        step.kind != Step::Fixed &&
        lives[step.results.front()].storage == Storage::Recomputed;
    int needed = isRecomputed ? lives[step.results.front()].last : number;
    for (int input : step.inputs)
      lives[input].last = std::max(lives[input].last, needed);
  }
  for (auto [datum, life] : llvm::zip_equal(graph.data, lives)) {
    int root = life.home;
    while (lives[root].home != root)
      root = lives[root].home;
    life.home = root;
    lives[root].homeFirst = std::min(lives[root].homeFirst, datum.producer);
    lives[root].homeLast = std::max(lives[root].homeLast, life.last);
  }

  for (auto [number, datum, life] : llvm::enumerate(graph.data, lives)) {
    if (!ownsBuffer(int(number)) || life.homeLast <= life.homeFirst)
      continue;
    enteringBytes[life.homeFirst + 1] += datum.sizeBytes;
    enteringBytes[life.homeLast + 1] -= datum.sizeBytes;
    if (life.homeFirst != absent)
      started[life.homeFirst].push_back(int(number));
  }
  std::partial_sum(enteringBytes.begin(), enteringBytes.end(),
                   enteringBytes.begin());
}

bool Lives::ownsBuffer(int datum) const {
  return graph.data[datum].takesArena && lives[datum].home == datum &&
         lives[datum].storage == Storage::Held;
}

int64_t Lives::countHeldBytes(int first, int last) const {
  int64_t sizeBytes = enteringBytes[first];
  for (int step = first; step <= last; ++step)
    for (int datum : started[step])
      sizeBytes +=
          lives[datum].homeLast > last ? graph.data[datum].sizeBytes : 0;
  return sizeBytes;
}

int64_t Lives::countReusedBytes(int number) const {
  Step &step = graph.steps[number];
  auto reuse = [&](int input, int result) -> int64_t {
    return ownsBuffer(input) && lives[input].homeLast == number &&
                   ownsBuffer(result) && lives[result].homeLast > number
               ? graph.data[result].sizeBytes
               : 0;
  };
  int64_t sizeBytes = 0;
  for (unsigned input : step.getOverwritable())
    sizeBytes = std::max(sizeBytes, reuse(step.inputs[input], step.results[0]));
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(step.op);
      writer && step.kind == Step::Fixed)
    for (auto [init, result] :
         llvm::zip(writer.getDpsInitsMutable(), step.results))
      sizeBytes += reuse(step.inputs[init.getOperandNumber()], result);
  return sizeBytes;
}
