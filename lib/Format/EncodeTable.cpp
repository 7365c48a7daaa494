//===- EncodeTable.cpp - A program to FlatBuffers -------------------------===//
// Children are built in statements of their own: the order in which arguments
// are evaluated differs between compilers, and the bytes must not.
//===----------------------------------------------------------------------===//

#include "Table.h"

#include "snug/Format/Features.h"
#include "snug/Format/Table_generated.h"

#include <algorithm>

namespace snug::format {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

static_assert(static_cast<int>(ElementType::F64) ==
              static_cast<int>(fb::ElementType::MAX));
static_assert(static_cast<int>(BlockKind::External) ==
              static_cast<int>(fb::BlockKind::MAX));
static_assert(static_cast<int>(Size::Kind::Equal) ==
              static_cast<int>(fb::SizeKind::MAX));

template <typename Item, typename Table>
auto encodeAll(Builder &builder, const std::vector<Item> &items,
               Offset<Table> (*encode)(Builder &, const Item &)) {
  std::vector<Offset<Table>> offsets;
  offsets.reserve(items.size());
  for (const Item &item : items)
    offsets.push_back(encode(builder, item));
  return builder.CreateVector(offsets);
}

/// Leaves the field out if there are none.
template <typename Item, typename Table>
auto encodeAny(Builder &builder, const std::vector<Item> &items,
               Offset<Table> (*encode)(Builder &, const Item &)) {
  return items.empty() ? 0 : encodeAll(builder, items, encode);
}

fb::Extent encodeExtent(const std::array<uint32_t, 3> &extent) {
  return {extent[0], extent[1], extent[2]};
}

Offset<fb::Requirements> encodeRequirements(Builder &builder,
                                            const Program &program) {
  const Requirements &needs = program.requirements;
  std::vector<std::string> names;
  for (const Feature &feature : deviceFeatures)
    if (needs.*feature.isNeeded)
      names.emplace_back(feature.name);
  if (std::ranges::any_of(program.entries, [](const Entry &entry) {
        return !entry.sizes.empty();
      }))
    names.emplace_back(sizesFeature);
  if (std::ranges::any_of(program.states, [](const State &state) {
        return state.decoded.has_value();
      }))
    names.emplace_back(compressedStateFeature);
  auto features = builder.CreateVectorOfStrings(names);
  fb::Extent workgroupCount = encodeExtent(needs.workgroupCount);
  return fb::CreateRequirements(builder, features, needs.bindings,
                                needs.invocations, needs.sharedBytes,
                                &workgroupCount, needs.bindingBytes,
                                needs.alignmentBytes, needs.subgroupSize);
}

Offset<fb::Block> encodeBlock(Builder &builder, const Block &block) {
  return fb::CreateBlock(builder, static_cast<fb::BlockKind>(block.kind),
                         block.sizeBytes, block.segmentBytes);
}

Offset<fb::Constant> encodeConstant(Builder &builder,
                                    const Constant &constant) {
  const StoredBytes &stored = constant.stored;
  auto name = builder.CreateString(constant.name);
  fb::Hash hash(stored.hash.low, stored.hash.high);
  return fb::CreateConstant(builder, name, &hash, stored.fileOffsetBytes,
                            stored.sizeBytes, constant.block,
                            constant.offsetBytes, constant.isExternal);
}

Offset<fb::StreamedConstant> encodeStreamed(Builder &builder,
                                            const StreamedConstant &constant) {
  const StoredBytes &stored = constant.stored;
  auto name = builder.CreateString(constant.name);
  fb::Hash hash(stored.hash.low, stored.hash.high);
  return fb::CreateStreamedConstant(builder, name, &hash,
                                    stored.fileOffsetBytes, stored.sizeBytes);
}

Offset<fb::Kernel> encodeKernel(Builder &builder, const Kernel &kernel) {
  auto name = builder.CreateString(kernel.name);
  auto spirv = builder.CreateVector(kernel.spirv);
  return fb::CreateKernel(builder, name, spirv, kernel.bindingCount);
}

Offset<fb::Dispatch> encodeAction(Builder &builder, const Dispatch &dispatch) {
  std::vector<fb::Range> ranges;
  ranges.reserve(dispatch.bindings.size());
  for (const Range &range : dispatch.bindings)
    ranges.emplace_back(range.block, range.offsetBytes, range.sizeBytes);
  auto bindings = builder.CreateVectorOfStructs(ranges);
  auto location = builder.CreateSharedString(dispatch.location);
  fb::Extent workgroups = encodeExtent(dispatch.workgroups);
  return fb::CreateDispatch(builder, dispatch.kernel, &workgroups, bindings,
                            dispatch.step, location, dispatch.work);
}

Offset<fb::Upload> encodeAction(Builder &builder, const Upload &upload) {
  auto location = builder.CreateSharedString(upload.location);
  return fb::CreateUpload(builder, upload.constant, upload.constantOffsetBytes,
                          upload.arenaOffsetBytes, upload.sizeBytes,
                          upload.step, location, upload.readerStep);
}

Offset<fb::UploadRows> encodeAction(Builder &builder, const UploadRows &rows) {
  auto location = builder.CreateSharedString(rows.location);
  return fb::CreateUploadRows(builder, rows.constant, rows.constantOffsetBytes,
                              rows.arenaOffsetBytes, rows.rowBytes,
                              rows.tableRowCount, rows.numbersOffsetBytes,
                              rows.numberCount, rows.step, location);
}

Offset<fb::SpillCopy> encodeAction(Builder &builder, const SpillCopy &copy) {
  std::vector<fb::SpillDimension> dimensions;
  dimensions.reserve(copy.dimensions.size());
  for (auto [count, strideBytes] : copy.dimensions)
    dimensions.emplace_back(count, strideBytes);
  auto outer = builder.CreateVectorOfStructs(dimensions);
  auto location = builder.CreateSharedString(copy.location);
  return fb::CreateSpillCopy(builder, copy.isToArena, copy.arenaOffsetBytes,
                             copy.spillOffsetBytes, copy.runBytes, outer,
                             copy.tripBytes, copy.step, location);
}

Offset<fb::Barrier> encodeAction(Builder &builder, const Barrier &) {
  return fb::CreateBarrier(builder);
}

Offset<fb::Repeat> encodeAction(Builder &builder, const Repeat &repeat) {
  return fb::CreateRepeat(builder, repeat.count, repeat.length);
}

Offset<fb::Branch> encodeAction(Builder &builder, const Branch &branch) {
  return fb::CreateBranch(builder, branch.predicateOffsetBytes,
                          branch.thenLength, branch.elseLength);
}

Offset<fb::Loop> encodeAction(Builder &builder, const Loop &loop) {
  return fb::CreateLoop(builder, loop.predicateOffsetBytes, loop.length);
}

Offset<fb::StopPoint> encodeAction(Builder &builder, const StopPoint &stop) {
  auto name = builder.CreateString(stop.name);
  return fb::CreateStopPoint(builder, name, stop.followsStateWrite);
}

template <typename Table>
Offset<fb::Command> wrapAction(Builder &builder, Offset<Table> action) {
  fb::Action tag = fb::ActionTraits<Table>::enum_value;
  auto name = builder.CreateSharedString(fb::EnumNameAction(tag));
  return fb::CreateCommand(builder, name, tag, action.Union());
}

Offset<fb::Command> encodeCommand(Builder &builder, const Command &command) {
  return std::visit(
      [&](const auto &action) {
        return wrapAction(builder, encodeAction(builder, action));
      },
      command);
}

Offset<fb::Tensor> encodeTensor(Builder &builder, const Tensor &tensor) {
  auto shape = builder.CreateVector(tensor.shape);
  auto name = tensor.name.empty() ? 0 : builder.CreateString(tensor.name);
  auto sizes = tensor.sizes.empty() ? 0 : builder.CreateVector(tensor.sizes);
  return fb::CreateTensor(builder, static_cast<fb::ElementType>(tensor.type),
                          shape, tensor.offsetBytes, tensor.donated,
                          tensor.isUnsigned, name, sizes);
}

Offset<fb::State> encodeState(Builder &builder, const State &state) {
  auto name = builder.CreateString(state.name);
  auto tensor = encodeTensor(builder, state.tensor);
  auto decoded = state.decoded ? encodeTensor(builder, *state.decoded)
                               : Offset<fb::Tensor>();
  return fb::CreateState(builder, name, tensor, state.block, state.fillBits,
                         decoded);
}

Offset<fb::Exposed> encodeExposed(Builder &builder, const Exposed &exposed) {
  auto name = builder.CreateString(exposed.name);
  auto tensor = encodeTensor(builder, exposed.tensor);
  return fb::CreateExposed(builder, name, tensor);
}

Offset<fb::Metadata> encodeMetadata(Builder &builder, const Metadata &item) {
  auto key = builder.CreateString(item.key);
  return fb::CreateMetadata(builder, key, builder.CreateString(item.value));
}

Offset<fb::Producer> encodeProducer(Builder &builder,
                                    const Producer &producer) {
  if (producer == Producer())
    return 0;
  auto version = builder.CreateString(producer.version);
  auto options = builder.CreateVectorOfStrings(producer.options);
  return fb::CreateProducer(builder, version, options);
}

Offset<fb::Size> encodeSize(Builder &builder, const Size &size) {
  auto name = size.name.empty() ? 0 : builder.CreateString(size.name);
  return fb::CreateSize(builder, static_cast<fb::SizeKind>(size.kind), name,
                        size.lower, size.upper, size.left, size.right,
                        size.offsetBytes, size.step);
}

Offset<fb::SizeCheck> encodeCheck(Builder &builder, const SizeCheck &check) {
  auto message = builder.CreateString(check.message);
  return fb::CreateSizeCheck(builder, check.size, message);
}

Offset<fb::Entry> encodeEntry(Builder &builder, const Entry &entry) {
  auto name = builder.CreateString(entry.name);
  auto inputs = encodeAll(builder, entry.inputs, encodeTensor);
  auto results = encodeAll(builder, entry.results, encodeTensor);
  auto commands = encodeAll(builder, entry.commands, encodeCommand);
  std::vector<fb::LiveRange> ranges;
  ranges.reserve(entry.liveRanges.size());
  for (const LiveRange &live : entry.liveRanges)
    ranges.emplace_back(live.offsetBytes, live.sizeBytes, live.lower,
                        live.upper);
  auto liveRanges = builder.CreateVectorOfStructs(ranges);
  auto exposed = encodeAll(builder, entry.exposed, encodeExposed);
  auto sizes = encodeAny(builder, entry.sizes, encodeSize);
  auto checks = encodeAny(builder, entry.checks, encodeCheck);
  return fb::CreateEntry(builder, name, inputs, results, commands, liveRanges,
                         exposed, sizes, checks, entry.sizesOffsetBytes);
}

} // namespace

std::vector<std::byte> encodeTable(const Program &program) {
  Builder builder;
  auto requirements = encodeRequirements(builder, program);
  auto blocks = encodeAll(builder, program.blocks, encodeBlock);
  auto constants = encodeAll(builder, program.constants, encodeConstant);
  auto kernels = encodeAll(builder, program.kernels, encodeKernel);
  auto entries = encodeAll(builder, program.entries, encodeEntry);
  auto states = encodeAll(builder, program.states, encodeState);
  auto frozenStates = builder.CreateVectorOfStrings(program.frozenStates);
  auto streamed = encodeAll(builder, program.streamedConstants, encodeStreamed);
  auto metadata = encodeAny(builder, program.metadata, encodeMetadata);
  auto producer = encodeProducer(builder, program.producer);
  builder.Finish(fb::CreateProgram(
      builder, requirements, blocks, constants, kernels, entries, states,
      frozenStates, streamed, metadata, producer, program.spillBytes));
  const auto *start =
      reinterpret_cast<const std::byte *>(builder.GetBufferPointer());
  return {start, start + builder.GetSize()};
}

} // namespace snug::format
