//===- Programs.cpp - Small programs for the launcher's tests -------------===//

#include "Programs.h"

#include "Testing.h"
#include "snug/Format/Writer.h"
#include "snug/Support/Sizes.h"

#include <bit>
#include <cstring>

namespace snug::test {
namespace {

using namespace format;

constexpr uint32_t invocations = 64;
constexpr uint32_t alignmentBytes = 256;

/// One of those that CMakeLists.txt assembles.
Kernel readKernel(const std::string &name) {
  std::string bytes = readFile(SNUG_KERNELS_DIR "/" + name + ".spv");
  Kernel kernel{name, std::vector<uint32_t>(bytes.size() / 4), 3};
  std::memcpy(kernel.spirv.data(), bytes.data(), bytes.size());
  return kernel;
}

LiveRange live(Range range, uint32_t lower, uint32_t upper) {
  return {range.offsetBytes, range.sizeBytes, lower, upper};
}

/// Two f32 in the arena.
Range slot(uint64_t index) { return {Arena, index * alignmentBytes, 8}; }

/// The last byte of the first f32, which is 0 only if that is about 0.
uint64_t asPredicate(Range range) { return range.offsetBytes + 3; }

} // namespace

Kernel makeKernelThatCountsWorkgroups() { return readKernel("count"); }

Draft::Draft(uint64_t arenaBytes) {
  program.requirements = {.bindings = 3,
                          .invocations = invocations,
                          .workgroupCount = {65535, 1, 1},
                          .bindingBytes = 128 << 20,
                          .alignmentBytes = alignmentBytes};
  program.blocks = {{BlockKind::Constants, 0},
                    {BlockKind::Arena, arenaBytes},
                    {BlockKind::State, 0}};
  program.kernels = {readKernel("add"), readKernel("add_pairs")};
}

Range Draft::addConstant(const std::vector<float> &values, uint32_t block) {
  uint64_t &blockBytes = program.blocks[block].sizeBytes;
  Range range{block, roundUp(blockBytes, alignmentBytes),
              values.size() * sizeof(float)};
  blockBytes = range.offsetBytes + range.sizeBytes;
  program.constants.push_back(
      {.name = "w" + std::to_string(constantValues.size()),
       .block = block,
       .offsetBytes = range.offsetBytes});
  constantValues.push_back(values);
  return range;
}

uint32_t Draft::addStreamed(const std::vector<float> &values) {
  program.streamedConstants.push_back(
      {.name = "s" + std::to_string(streamedValues.size())});
  streamedValues.push_back(values);
  return streamedValues.size() - 1;
}

void Draft::makeConstantsExternal() {
  program.blocks[Constants].kind = BlockKind::External;
  for (Constant &constant : program.constants)
    constant.isExternal = true;
}

Dispatch &Draft::getDispatch(size_t entry, size_t command) {
  return std::get<Dispatch>(program.entries[entry].commands[command]);
}

void Draft::write(const std::string &path) {
  Writer writer = require(Writer::create(path));
  for (size_t index = 0; index < constantValues.size(); ++index) {
    std::span<const std::byte> bytes = asBytes(constantValues[index]);
    Constant &constant = program.constants[index];
    constant.stored = constant.isExternal
                          ? StoredBytes{0, bytes.size(), hashBytes(bytes)}
                          : require(writer.addConstant(bytes));
  }
  for (size_t index = 0; index < streamedValues.size(); ++index)
    program.streamedConstants[index].stored =
        require(writer.addConstant(asBytes(streamedValues[index])));
  ASSERT_TRUE(succeeds(writer.finish(program)));
}

Dispatch makeDispatch(KernelIndex kernel, uint32_t step, Range left,
                      Range right, Range destination) {
  uint32_t workgroups =
      roundUp(destination.sizeBytes / sizeof(float), invocations) / invocations;
  return {kernel, {workgroups, 1, 1}, {left, right, destination}, step};
}

Tensor makeVector(Range range) {
  return {
      ElementType::F32, {range.sizeBytes / sizeof(float)}, range.offsetBytes};
}

Draft makeChain(uint64_t count) {
  uint64_t sizeBytes = count * sizeof(float);
  uint64_t strideBytes = roundUp(sizeBytes, alignmentBytes);
  Draft draft(2 * strideBytes + sizeBytes);
  Range weights = draft.addConstant(countUp(count));
  Range first{Arena, 0, sizeBytes};
  Range second{Arena, strideBytes, sizeBytes};
  Range third{Arena, 2 * strideBytes, sizeBytes};
  draft.program.entries = {
      {.name = "main",
       .inputs = {makeVector(first)},
       .results = {makeVector(third)},
       .commands = {makeDispatch(Add, 1, first, weights, second), Barrier{},
                    makeDispatch(Add, 2, second, second, third)},
       .liveRanges = {live(first, 0, 4), live(second, 1, 3),
                      live(third, 2, 4)}},
      {.name = "twice",
       .inputs = {makeVector(third)},
       .results = {makeVector(first)},
       .commands = {makeDispatch(Add, 1, third, third, first)},
       .liveRanges = {live(third, 0, 3), live(first, 1, 3)}}};
  return draft;
}

Draft makeSample() {
  Draft draft(5 * alignmentBytes);
  Range w = draft.addConstant({1, 2});
  Range minusOne = draft.addConstant({-1, -1});
  Range zero = draft.addConstant({0, 0});
  Range sum = draft.addConstant({10, 20}, test::State);
  Range bias{test::State, alignmentBytes, 8};
  draft.program.blocks[test::State].sizeBytes = alignmentBytes + 8;
  draft.program.states = {
      {"sum", makeVector(sum), test::State},
      {"bias", makeVector(bias), test::State, std::bit_cast<uint32_t>(0.5F)}};
  draft.program.frozenStates = {"scale"};
  auto add = [](uint32_t step, Range left, Range right, Range destination) {
    return makeDispatch(Add, step, left, right, destination);
  };
  auto [a, b, c, d, e] =
      std::array{slot(0), slot(1), slot(2), slot(3), slot(4)};
  // clang-format off
  draft.program.entries = {
      {"step", {makeVector(a)}, {makeVector(e)},
       {add(1, a, w, b), Barrier{}, StopPoint{"h"},
        add(2, b, b, c), Barrier{},
        add(3, c, w, d), Barrier{}, StopPoint{"g"},
        add(4, sum, d, sum), Barrier{},
        add(5, sum, bias, c), Barrier{}, StopPoint{"total", true},
        add(6, c, c, e)},
       {live(a, 0, 8), live(b, 1, 8), live(c, 2, 4), live(d, 3, 8),
        live(c, 5, 8), live(e, 6, 8)},
       {{"h", makeVector(b)}, {"g", makeVector(d)}, {"total", makeVector(c)}}},
      {"nest", {makeVector(a), makeVector(b)}, {makeVector(d)},
       {add(1, a, zero, c), add(2, zero, zero, d), Barrier{},
        Loop{asPredicate(c), 13},
          Barrier{}, Branch{asPredicate(b), 5, 4},
            Barrier{}, Repeat{3, 2}, add(6, d, w, d), Barrier{}, Barrier{},
            add(8, w, minusOne, e), Barrier{}, add(9, d, e, d), Barrier{},
          add(11, c, minusOne, c), Barrier{}},
       {live(a, 0, 14), live(b, 0, 14), live(c, 1, 13), live(d, 2, 14),
        live(e, 8, 10)}}};
  // clang-format on
  return draft;
}

Draft makeStreaming() {
  Draft draft(7 * alignmentBytes);
  draft.program.blocks[Arena].segmentBytes = 2 * alignmentBytes;
  uint32_t vw = draft.addStreamed({1, 2, 3, 4});
  uint32_t table = draft.addStreamed({-1, 0, 10, 20, 30, 40, -1});
  auto add = [](uint32_t step, Range left, Range right, Range destination) {
    return makeDispatch(Add, step, left, right, destination);
  };
  auto upload = [&](uint32_t step, uint64_t half, Range destination) {
    return Upload{vw, 8 * half, destination.offsetBytes, 8, step, "a.mlir:1:2"};
  };
  auto [n, b, x, c, h, e, sum] =
      std::array{slot(0), slot(1), slot(2), slot(3), slot(4), slot(5), slot(6)};
  // clang-format off
  draft.program.entries = {
      {"main", {makeVector(x), {ElementType::I32, {2}, n.offsetBytes}},
       {makeVector(sum)},
       {upload(1, 0, b), Barrier{}, upload(2, 1, c), add(3, x, b, h), Barrier{},
        StopPoint{"h"}, add(4, h, c, sum), Barrier{},
        Repeat{2, 4},
          upload(6, 0, c), Barrier{}, add(7, sum, c, sum), Barrier{},
        upload(9, 1, b), Barrier{},
        Branch{asPredicate(x), 4, 0},
          UploadRows{table, 4, e.offsetBytes, 4, 5, n.offsetBytes, 2, 11},
          Barrier{}, add(12, sum, e, sum), Barrier{},
        add(14, sum, b, sum)},
       {live(x, 0, 16), live(n, 0, 16), live(b, 1, 4), live(c, 2, 5),
        live(h, 3, 16), live(sum, 4, 16), live(c, 6, 8), live(b, 9, 15),
        live(e, 11, 13)},
       {{"h", makeVector(h)}}}};
  // clang-format on
  return draft;
}

Draft makeRepeat(uint64_t outerCount, uint64_t innerCount) {
  Draft draft(8);
  Range one = draft.addConstant({1, 1});
  draft.program.entries = {
      {"main",
       {makeVector(slot(0))},
       {makeVector(slot(0))},
       {Repeat{outerCount, 3}, Repeat{innerCount, 2},
        makeDispatch(Add, 3, slot(0), one, slot(0)), Barrier{}},
       {live(slot(0), 0, 7)}}};
  draft.program.entries[0].inputs[0].donated = true;
  return draft;
}

Draft makeSized(uint64_t rows, uint64_t columns) {
  uint64_t sizeBytes = rows * columns * sizeof(float);
  uint64_t strideBytes = roundUp(sizeBytes, alignmentBytes);
  Draft draft(alignmentBytes + 4 * strideBytes);
  Range initial = draft.addConstant({10, 20}, test::State);
  draft.program.states = {{"s", makeVector(initial), test::State}};
  auto matrix = [&](uint64_t index) {
    return Range{Arena, alignmentBytes + index * strideBytes, sizeBytes};
  };
  auto [x, y, sum, twice] =
      std::array{matrix(0), matrix(1), matrix(2), matrix(3)};
  auto sized = [&](Range range, std::vector<int32_t> sizes, const char *name) {
    return Tensor{.shape = {rows, columns},
                  .offsetBytes = range.offsetBytes,
                  .name = name,
                  .sizes = std::move(sizes)};
  };
  Range sizes{Arena, 0, 20}, kept{Arena, 32, 4};
  auto rowBound = static_cast<int64_t>(rows);
  draft.program.entries = {
      {.name = "main",
       .inputs = {sized(x, {0, 1}, "x"),
                  sized(y, {0, 1}, "y"),
                  {ElementType::I32, {1}, kept.offsetBytes}},
       .results = {sized(twice, {2, 1}, "twice"),
                   {ElementType::I32, {5}, sizes.offsetBytes},
                   makeVector(sum)},
       .commands = {makeDispatch(Add, 1, x, y, sum), Barrier{},
                    StopPoint{"sum"}, makeDispatch(Add, 2, sum, sum, twice)},
       .liveRanges = {live(sizes, 0, 4), live(kept, 0, 4), live(x, 0, 4),
                      live(y, 0, 4), live(sum, 1, 4), live(twice, 2, 4)},
       .exposed = {{"sum", sized(sum, {0, 1}, "")}},
       .sizes = {{Size::Kind::Input, "r", 0, rowBound},
                 {Size::Kind::Input, "c", 1, static_cast<int64_t>(columns)},
                 {.kind = Size::Kind::Data,
                  .name = "kept",
                  .upper = rowBound,
                  .offsetBytes = kept.offsetBytes,
                  .step = 2},
                 {Size::Kind::Constant, "", 3, 3},
                 {.kind = Size::Kind::Subtract, .left = 1, .right = 3}},
       .checks = {{4, "three columns"}},
       .sizesOffsetBytes = sizes.offsetBytes}};
  return draft;
}

std::vector<float> countUp(uint64_t count, float step) {
  std::vector<float> values(count);
  for (uint64_t index = 0; index < count; ++index)
    values[index] = static_cast<float>(index) * step;
  return values;
}

} // namespace snug::test
