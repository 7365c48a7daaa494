//===- DispatchCosts.cpp - How long a dispatch may take -------------------===//
// A dispatch takes as long as the most of three: its multiply-adds, the bytes
// that it moves, and its instructions. Those are counted in the SPIR-V, so a
// costly function counts in a file of any age. Both arms of a branch count. A
// loop without a constant bound counts once, and is left to the other two.
//===----------------------------------------------------------------------===//

#include "DispatchCosts.h"

#include "Spirv.h"
#include "snug/Support/Sizes.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace snug::runtime {
namespace {

/// A GPU does about this many multiply-adds in the time that a byte takes.
constexpr double costPerByte = 8;
/// A product spends about as many instructions around a multiply-add as on it.
constexpr double costPerInstruction = 0.5;
/// In plain instructions.
constexpr double accessWeight = 4, divisionWeight = 8, atomicWeight = 32;
/// Consumer GPUs have few units for f64.
constexpr double doubleFactor = 16;

class InstructionCounter {
public:
  void add(spirv::Instruction each) {
    using namespace spirv;
    constexpr uint32_t localSize = 17;
    uint32_t first = each.getOperand(0), second = each.getOperand(1),
             third = each.getOperand(2), fourth = each.getOperand(3);
    if (each.op == OpExecutionMode && second == localSize)
      invocations = double(third) * fourth * each.getOperand(4);
    else if (each.op == OpTypeFloat && second == 64)
      doubleType = first;
    else if (each.op == OpConstant)
      constants[second] = third;
    else if (each.op == OpSLessThan || each.op == OpULessThan)
      latestTest = {second, findConstant(fourth)};
    else if (each.op == OpLoopMerge)
      loops.push_back({.end = first});
    else if (each.op == OpBranchConditional && first == latestTest.id &&
             third == loops.back().end)
      loops.back().trips = latestTest.bound; // Counters go up by 1, from 0.
    else if (each.op == OpLabel)
      startBlock(first);
    loops.back().count +=
        weigh(each) * (first == doubleType ? doubleFactor : 1);
  }

  double countPerWorkgroup() const { return invocations * loops.front().count; }

private:
  struct Loop {
    /// The label that follows it.
    uint32_t end = 0;
    double trips = 1;
    /// Of one trip.
    double count = 0;
  };

  /// 1 unless it is a positive one.
  double findConstant(uint32_t id) const {
    auto found = constants.find(id);
    return found == constants.end() ? 1 : std::max(1, int32_t(found->second));
  }

  void startBlock(uint32_t label) {
    if (loops.size() == 1 || label != loops.back().end)
      return;
    Loop ended = loops.back();
    loops.pop_back();
    loops.back().count += ended.count * ended.trips;
  }

  double weigh(spirv::Instruction each) const {
    using namespace spirv;
    // In GLSL.std.450, the functions between these are not plain arithmetic.
    constexpr uint32_t sine = 13, inverseRoot = 32;
    uint32_t fourth = each.getOperand(3);
    if (each.isAtomic())
      return atomicWeight;
    if (each.op == OpLoad || each.op == OpStore)
      return accessWeight;
    if (each.op == OpExtInst)
      return fourth >= sine && fourth <= inverseRoot ? divisionWeight : 1;
    // Division by a constant becomes a product.
    if (each.op >= OpUDiv && each.op <= OpFMod && !constants.contains(fourth))
      return divisionWeight;
    return each.op >= OpConvertFToU && each.op <= OpBitCount ? 1 : 0;
  }

  double invocations = 1;
  std::optional<uint32_t> doubleType;
  std::map<uint32_t, uint32_t> constants;
  /// Of the form `x < bound`. It ends a loop from its top or from its bottom.
  struct {
    uint32_t id = 0;
    double bound = 1;
  } latestTest;
  /// The function's body, then the loops around the instruction.
  std::vector<Loop> loops = {Loop()};
};

} // namespace

// A product of matrices with a, b and c elements takes sqrt(abc) multiply-adds.
// For a kernel that only moves data, each byte counts as one.
uint64_t getWork(const format::Dispatch &dispatch) {
  if (dispatch.work != 0)
    return dispatch.work;
  uint64_t totalBytes = 0;
  std::array<uint64_t, 3> largest = {0, 0, 0};
  for (const format::Range &range : dispatch.bindings) {
    totalBytes = addSaturating(totalBytes, range.sizeBytes);
    uint64_t &least = *std::ranges::min_element(largest);
    least = std::max(least, range.sizeBytes / sizeof(float));
  }
  double product = std::sqrt(static_cast<double>(largest[0]) *
                             static_cast<double>(largest[1]) *
                             static_cast<double>(largest[2]));
  return std::max(totalBytes, static_cast<uint64_t>(std::min(product, 0x1p63)));
}

DispatchCosts::DispatchCosts(const format::Program &program) {
  for (const format::Kernel &kernel : program.kernels) {
    InstructionCounter counter;
    spirv::forEachInstruction(
        kernel.spirv, [&](spirv::Instruction each) { counter.add(each); });
    workgroupCosts.push_back(counter.countPerWorkgroup() * costPerInstruction);
  }
}

uint64_t DispatchCosts::get(const format::Dispatch &dispatch) const {
  uint64_t work = getWork(dispatch);
  // A gather binds a whole table, but reads only an element for each result.
  double bytes = 0;
  for (const format::Range &range : dispatch.bindings)
    bytes += double(
        std::min(range.sizeBytes, multiplySaturating(work, sizeof(double))));
  double instructions = workgroupCosts[dispatch.kernel];
  for (uint32_t count : dispatch.workgroups)
    instructions *= count;
  return std::max(work,
                  static_cast<uint64_t>(std::fmin(
                      std::fmax(bytes * costPerByte, instructions), 0x1p63)));
}

} // namespace snug::runtime
