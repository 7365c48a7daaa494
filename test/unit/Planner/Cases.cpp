//===- Cases.cpp - Problems for the planner, and their check --------------===//

#include "Cases.h"

namespace snug::planner::test {

static testing::AssertionResult isValid(const std::vector<Buffer> &buffers,
                                        const Plan &plan) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    uint64_t offset = plan.offsets.at(i), size = buffers[i].sizeBytes;
    if (offset % buffers[i].alignmentBytes != 0)
      return testing::AssertionFailure() << i << " is misaligned";
    if (size > plan.arenaBytes || offset > plan.arenaBytes - size)
      return testing::AssertionFailure() << i << " ends outside the arena";
    for (size_t j = 0; j < i; ++j) {
      bool inPlace = buffers[i].mayOverwrite == j &&
                     offset == plan.offsets[j] &&
                     buffers[j].upper == buffers[i].lower + 1;
      if (liveTogether(buffers[i], buffers[j]) && !inPlace &&
          std::max(offset, plan.offsets[j]) <
              std::min(offset + size, plan.offsets[j] + buffers[j].sizeBytes))
        return testing::AssertionFailure() << i << " overlaps " << j;
    }
  }
  if (plan.arenaBytes < plan.lowerBoundBytes)
    return testing::AssertionFailure() << "the arena is below the bound";
  return testing::AssertionSuccess();
}

Plan planAndCheck(const std::vector<Buffer> &buffers, const Options &options) {
  Result<Plan> result = plan(buffers, options);
  if (!result.ok()) {
    ADD_FAILURE() << result.error().message;
    return {};
  }
  EXPECT_TRUE(isValid(buffers, *result)) << getMethodName(options.method);
  return *result;
}

std::vector<Buffer> makeRandomBuffers(Random &random, uint32_t count,
                                      uint32_t stepCount, uint32_t maxBytes) {
  std::vector<Buffer> buffers;
  while (buffers.size() < count) {
    uint32_t a = random.pick(0, stepCount), b = random.pick(0, stepCount);
    buffers.push_back(
        {std::min(a, b), std::max(a, b), random.pick(0, maxBytes)});
  }
  return buffers;
}

std::vector<Buffer> makePerfectPacking(Random &random, uint32_t count,
                                       uint32_t heightBytes) {
  std::vector<Buffer> buffers = {{0, 1000, heightBytes}};
  while (buffers.size() < count) {
    Buffer &piece = buffers[random.pick(0, buffers.size() - 1)];
    Buffer rest = piece;
    if (piece.sizeBytes < 2 || piece.upper - piece.lower < 2)
      continue;
    if (random.oneIn(2)) {
      piece.upper = rest.lower = random.pick(piece.lower + 1, piece.upper - 1);
    } else {
      piece.sizeBytes = random.pick(1, piece.sizeBytes - 1);
      rest.sizeBytes -= piece.sizeBytes;
    }
    buffers.push_back(rest);
  }
  shuffle(buffers, random);
  return buffers;
}

std::vector<Buffer> makeNetwork(Random &random, uint32_t opCount) {
  std::vector<Buffer> buffers;
  uint32_t reach = random.pick(2, 40);
  for (uint32_t op = 0; op < opCount; ++op) {
    for (uint32_t reads = random.pick(1, 3); op > 0 && reads > 0; --reads)
      buffers[random.pick(op - std::min(op, reach), op - 1)].upper = op + 1;
    buffers.push_back({op, op + 1, 256 * uint64_t(random.pick(1, 400)), 256});
  }
  return buffers;
}

void shuffle(std::vector<Buffer> &buffers, Random &random) {
  for (size_t count = buffers.size(); count > 1; --count)
    std::swap(buffers[count - 1], buffers[random.pick(0, count - 1)]);
}

} // namespace snug::planner::test
