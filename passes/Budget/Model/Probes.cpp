//===- Probes.cpp - How a step behaves when it is cut ---------------------===//
// A few strips are traced exactly, and stand for all others in the search. The
// strips that are built are each traced exactly, so a wrong guess here costs
// bytes or time, and never a value.
//===----------------------------------------------------------------------===//

#include "StepGraph.h"

#include "snug/Analysis/Index/Reductions.h"
#include "snug/Schedules/InPlace.h"

#include <numeric>

using namespace mlir;
using namespace snug;
using namespace snug::budget;

Step::Step(Kind kind, Operation *op) : kind(kind), op(op) {
  if (kind != Dispatch)
    return;
  auto dispatch = cast<DispatchOp>(op);
  cutter.emplace(dispatch);
  hasLoneSum = getReductions(dispatch.getBody().front()).size() == 1;
}

std::optional<StripNeeds> Step::findNeeds(const Box &box, int64_t sumParts) {
  if (cutter)
    return cutter->findNeeds(box, sumParts);
  StripNeeds needs;
  for (auto [input, place] : llvm::enumerate(places)) {
    Box shared = box.intersect(place);
    if (shared.countElements() == 0)
      continue;
    needs.windows.push_back({unsigned(input), shared.relativeTo(place)});
    llvm::append_range(needs.form, shared.relativeTo(box).offsets);
  }
  return needs;
}

const std::optional<Probe> &Step::probe(int dim, int64_t size,
                                        int64_t sumParts) {
  auto [known, isNew] = probes.try_emplace({dim, size, sumParts});
  if (!isNew)
    return known->second;
  Box box = Box::ofWhole(op->getResult(0));
  if (dim != absent)
    box = box.withRange(dim, (box.sizes[dim] / size - 1) / 2 * size, size);
  std::optional<StripNeeds> needs = findNeeds(box, sumParts);
  if (!needs)
    return known->second;
  Probe found{SmallVector<int64_t>(inputs.size()),
              SmallVector<int64_t>(inputs.size()), needs->work};
  for (const auto &[input, read] : needs->windows) {
    found.counts[input] = read.countElements();
    found.spans[input] =
        read.countSpanned(cutter ? getShape(getSliced(op->getOperand(input)))
                                 : ArrayRef(places[input].sizes));
  }
  return known->second = found;
}

/// The simplest rate that explains a move of `moved` rows for `rows`.
static double chooseRate(int64_t moved, int64_t rows, double ofExtents) {
  double rate = double(moved) / double(rows);
  auto isSimple = [](double number) {
    return number == std::round(number) || 1 / number == std::round(1 / number);
  };
  for (double simple : {isSimple(ofExtents) ? ofExtents : 0, std::round(rate),
                        1 / std::round(1 / rate), ofExtents})
    if (simple > 0 && std::abs(simple * double(rows) - double(moved)) < 1)
      return simple;
  return rate;
}

/// From the reads of two strips of `size`, of which the first starts at
/// `start`.
static Access compareReads(const Box &first, const Box &second, int64_t start,
                           int64_t size, ArrayRef<int64_t> shape,
                           int64_t extent) {
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    std::array begins = {first.offsets[dim], second.offsets[dim]};
    std::array ends = {begins[0] + first.sizes[dim],
                       begins[1] + second.sizes[dim]};
    auto [least, most] =
        std::minmax({begins[1] - begins[0], ends[1] - ends[0]});
    if (least < 0)
      return {.moves = true};
    if (most == 0)
      continue;
    double rate = chooseRate(most, size, double(shape[dim]) / double(extent));
    auto getShift = [&](int64_t read, int64_t strips) {
      return double(read) - double(start + strips * size) * rate;
    };
    return {true, int(dim), rate,
            std::min(getShift(begins[0], 0), getShift(begins[1], 1)),
            std::max(getShift(ends[0], 1), getShift(ends[1], 2))};
  }
  return {};
}

std::optional<Step::Comparison> Step::compareStrips(unsigned dim, int64_t start,
                                                    int64_t size) {
  Box whole = Box::ofWhole(op->getResult(0));
  std::optional<StripNeeds> first =
      findNeeds(whole.withRange(dim, start, size));
  std::optional<StripNeeds> second =
      findNeeds(whole.withRange(dim, start + size, size));
  if (!first || !second)
    return std::nullopt;
  Comparison found(inputs.size());
  for (const auto &[input, read] : first->windows)
    if (const StripRead *next =
            std::ranges::find(second->windows, input, &StripRead::input);
        next != second->windows.end())
      found[input] =
          compareReads(read, next->box, start, size,
                       getShape(op->getOperand(input)), whole.sizes[dim]);
  return found;
}

std::optional<Step::Comparison> Step::compareInMiddle(unsigned dim) {
  int64_t extent = getShape(op->getResult(0))[dim];
  auto compare = [&](int64_t size) {
    return compareStrips(dim, (extent / size - 2) / 2 * size, size);
  };
  // A divisor has the best chance not to cut a group of a reshape.
  SmallVector<int64_t> counts = llvm::filter_to_vector(
      ArrayRef<int64_t>{4, 5, 6, 7, 3, 2, 11, 13},
      [&](int64_t count) { return extent % count == 0; });
  counts.insert(llvm::find_if(counts, [](int64_t count) { return count < 4; }),
                std::min<int64_t>(extent, 4));
  for (int64_t count : counts) {
    int64_t size = extent / count, unit = 1;
    std::optional<Comparison> found = compare(size);
    if (!found)
      continue;
    // Strips that share a row of an input seem to have a halo, which those of
    // whole rows do not.
    for (const std::optional<Access> &access : *found)
      if (access && access->dim != absent && access->rate < 1 && unit <= extent)
        unit = std::lcm(unit, std::llround(1 / access->rate));
    auto wholeSize = int64_t(llvm::alignTo(size, unit));
    if (wholeSize != size && 2 * wholeSize <= extent)
      if (std::optional<Comparison> again = compare(wholeSize))
        return again;
    return found;
  }
  return std::nullopt;
}

void Step::comparePieces(unsigned dim, Comparison &known) {
  constexpr int64_t maxStrips = 16;
  int64_t extent = getShape(op->getResult(0))[dim];
  int64_t size = llvm::divideCeilSigned(extent, maxStrips);
  std::vector<SmallVector<Access>> seen(inputs.size());
  for (int64_t start = 0; start + 2 * size <= extent; start += size)
    if (std::optional<Comparison> found = compareStrips(dim, start, size))
      for (auto [access, own] : llvm::zip_equal(*found, seen))
        if (access)
          own.push_back(*access);
  // The strips at a piece's ends may lie partly outside it.
  for (auto [access, own] : llvm::zip_equal(known, seen))
    if (!access && !own.empty())
      access = own[own.size() / 2];
}

std::optional<SmallVector<Access>> Step::findAccesses(unsigned dim) {
  if (getShape(op->getResult(0))[dim] < 2)
    return std::nullopt;
  SmallVector<Access> found;
  if (kind == Assembly) {
    for (const Box &place : places) {
      auto shift = -double(place.offsets[dim]);
      found.push_back({true, int(dim), 1, shift, shift});
    }
    return found;
  }
  std::optional<Comparison> middle = compareInMiddle(dim);
  if (!middle)
    return std::nullopt;
  if (llvm::is_contained(*middle, std::nullopt))
    comparePieces(dim, *middle);
  for (const std::optional<Access> &access : *middle)
    found.push_back(access.value_or(Access{.moves = true}));
  return found;
}

const std::optional<SmallVector<Access>> &Step::getAccesses(unsigned dim) {
  auto [known, isNew] = accesses.try_emplace(dim);
  if (isNew)
    known->second = findAccesses(dim);
  return known->second;
}

ArrayRef<unsigned> Step::getOverwritable() {
  if (!overwritable)
    overwritable = cutter ? findOverwritableInputs(cast<DispatchOp>(op))
                          : SmallVector<unsigned>();
  return *overwritable;
}
