//===- Programs.cpp - Small programs for the launcher's tests -------------===//

#include "Programs.h"

#include "Testing.h"
#include "snug/Format/Sizes.h"
#include "snug/Format/Writer.h"

#include <spirv-tools/libspirv.hpp>

namespace snug::test {
namespace {

using namespace format;

constexpr uint32_t invocations = 64;
constexpr uint32_t alignmentBytes = 256;

/// `body` computes %x and %y from the index %i; the kernel stores their sum.
Kernel assemble(const std::string &name, const std::string &body) {
  std::string text = R"(
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main ")" +
                     name + R"(" %id
    OpExecutionMode %main LocalSize 64 1 1
    OpDecorate %id BuiltIn GlobalInvocationId
    OpDecorate %floats ArrayStride 4
    OpDecorate %vectors ArrayStride 16
    OpDecorate %Floats Block
    OpDecorate %Vectors Block
    OpMemberDecorate %Floats 0 Offset 0
    OpMemberDecorate %Vectors 0 Offset 0
    OpDecorate %a DescriptorSet 0
    OpDecorate %a Binding 0
    OpDecorate %a NonWritable
    OpDecorate %a4 DescriptorSet 0
    OpDecorate %a4 Binding 0
    OpDecorate %a4 NonWritable
    OpDecorate %b DescriptorSet 0
    OpDecorate %b Binding 1
    OpDecorate %b NonWritable
    OpDecorate %out DescriptorSet 0
    OpDecorate %out Binding 2
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %bool = OpTypeBool
    %u32 = OpTypeInt 32 0
    %f32 = OpTypeFloat 32
    %u32x3 = OpTypeVector %u32 3
    %f32x4 = OpTypeVector %f32 4
    %floats = OpTypeRuntimeArray %f32
    %vectors = OpTypeRuntimeArray %f32x4
    %Floats = OpTypeStruct %floats
    %Vectors = OpTypeStruct %vectors
    %toId = OpTypePointer Input %u32x3
    %toFloats = OpTypePointer StorageBuffer %Floats
    %toVectors = OpTypePointer StorageBuffer %Vectors
    %toF32 = OpTypePointer StorageBuffer %f32
    %zero = OpConstant %u32 0
    %one = OpConstant %u32 1
    %four = OpConstant %u32 4
    %id = OpVariable %toId Input
    %a = OpVariable %toFloats StorageBuffer
    %a4 = OpVariable %toVectors StorageBuffer
    %b = OpVariable %toFloats StorageBuffer
    %out = OpVariable %toFloats StorageBuffer
    %main = OpFunction %void None %function
    %start = OpLabel
    %ids = OpLoad %u32x3 %id
    %i = OpCompositeExtract %u32 %ids 0
    %length = OpArrayLength %u32 %out 0
    %inside = OpULessThan %bool %i %length
    OpSelectionMerge %end None
    OpBranchConditional %inside %work %end
    %work = OpLabel
  )" + body + R"(
    %x = OpLoad %f32 %toX
    %y = OpLoad %f32 %toY
    %sum = OpFAdd %f32 %x %y
    %toSum = OpAccessChain %toF32 %out %zero %i
    OpStore %toSum %sum
    OpBranch %end
    %end = OpLabel
    OpReturn
    OpFunctionEnd
  )";
  Kernel kernel{.name = name, .bindingCount = 3};
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_1);
  tools.SetMessageConsumer(
      [](spv_message_level_t, const char *, const spv_position_t &,
         const char *message) { ADD_FAILURE() << message; });
  EXPECT_TRUE(tools.Assemble(text, &kernel.spirv) &&
              tools.Validate(kernel.spirv));
  return kernel;
}

} // namespace

Draft::Draft(uint64_t arenaBytes) {
  program.requirements = {.bindings = 3,
                          .invocations = invocations,
                          .workgroupCount = {65535, 1, 1},
                          .bindingBytes = 128 << 20,
                          .alignmentBytes = alignmentBytes};
  program.blocks = {{BlockKind::Constants, 0},
                    {BlockKind::Arena, arenaBytes},
                    {BlockKind::State, 0}};
  program.kernels = {assemble("add", R"(
    %toX = OpAccessChain %toF32 %a %zero %i
    %toY = OpAccessChain %toF32 %b %zero %i
  )"),
                     assemble("add_pairs", R"(
    %first = OpIMul %u32 %i %four
    %toX = OpAccessChain %toF32 %a %zero %first
    %toY = OpAccessChain %toF32 %a4 %zero %i %one
  )")};
}

Range Draft::addConstant(const std::vector<float> &values, BlockIndex block) {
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

void Draft::write(const std::string &path) {
  Writer writer = require(Writer::create(path));
  for (size_t index = 0; index < constantValues.size(); ++index)
    program.constants[index].stored =
        require(writer.addConstant(asBytes(constantValues[index])));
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
  auto live = [](Range range, uint32_t lower, uint32_t upper) {
    return LiveRange{range.offsetBytes, range.sizeBytes, lower, upper};
  };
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

std::vector<float> countUp(uint64_t count, float step) {
  std::vector<float> values(count);
  for (uint64_t index = 0; index < count; ++index)
    values[index] = static_cast<float>(index) * step;
  return values;
}

} // namespace snug::test
