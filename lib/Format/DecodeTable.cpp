//===- DecodeTable.cpp - A program from FlatBuffers -----------------------===//

#include "Table.h"

#include "snug/Format/Features.h"
#include "snug/Format/Table_generated.h"
#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::format {
namespace {

Error refuseAsUnsupported(const std::string &what) {
  return {"it needs " + what +
          ", which this launcher does not support; use a newer launcher"};
}

template <typename Table, typename Item>
Status decodeAll(const flatbuffers::Vector<flatbuffers::Offset<Table>> &tables,
                 Result<Item> (*decode)(const Table &),
                 std::vector<Item> &items) {
  items.reserve(tables.size());
  for (const Table *table : tables) {
    SNUG_TRY_LET(item, decode(*table));
    items.push_back(std::move(item));
  }
  return {};
}

std::array<uint32_t, 3> decodeExtent(const fb::Extent &extent) {
  return {extent.x(), extent.y(), extent.z()};
}

Result<Requirements> decodeRequirements(const fb::Requirements &table) {
  Requirements needs{.bindings = table.bindings(),
                     .invocations = table.invocations(),
                     .sharedBytes = table.shared_bytes(),
                     .workgroupCount = decodeExtent(*table.workgroup_count()),
                     .bindingBytes = table.binding_bytes(),
                     .alignmentBytes = table.alignment_bytes(),
                     .subgroupSize = table.subgroup_size()};
  for (const flatbuffers::String *text : *table.features()) {
    std::string name = text->str();
    if (name == sizesFeature || name == compressedStateFeature)
      continue;
    const auto *feature =
        std::ranges::find(deviceFeatures, name, &Feature::name);
    if (feature == deviceFeatures.end())
      return refuseAsUnsupported("the feature '" + name + "'");
    needs.*feature->isNeeded = true;
  }
  return needs;
}

Result<Block> decodeBlock(const fb::Block &table) {
  if (table.kind() > fb::BlockKind::MAX)
    return refuseAsUnsupported("block kind " +
                               std::to_string(static_cast<int>(table.kind())));
  return Block{static_cast<BlockKind>(table.kind()), table.size_bytes(),
               table.segment_bytes()};
}

StoredBytes decodeStored(const auto &table) {
  return {table.file_offset_bytes(),
          table.size_bytes(),
          {table.hash()->low(), table.hash()->high()}};
}

Result<Constant> decodeConstant(const fb::Constant &table) {
  return Constant{table.name()->str(), decodeStored(table), table.block(),
                  table.offset_bytes(), table.is_external()};
}

Result<StreamedConstant> decodeStreamed(const fb::StreamedConstant &table) {
  return StreamedConstant{table.name()->str(), decodeStored(table)};
}

Result<Kernel> decodeKernel(const fb::Kernel &table) {
  return Kernel{table.name()->str(),
                {table.spirv()->begin(), table.spirv()->end()},
                table.binding_count()};
}

Dispatch decodeDispatch(const fb::Dispatch &table) {
  Dispatch dispatch{.kernel = table.kernel(),
                    .workgroups = decodeExtent(*table.workgroups()),
                    .step = table.step(),
                    .location = table.location()->str(),
                    .work = table.work()};
  for (const fb::Range *range : *table.bindings())
    dispatch.bindings.push_back(
        {range->block(), range->offset_bytes(), range->size_bytes()});
  return dispatch;
}

SpillCopy decodeSpillCopy(const fb::SpillCopy &table) {
  SpillCopy copy{.isToArena = table.is_to_arena(),
                 .arenaOffsetBytes = table.arena_offset_bytes(),
                 .spillOffsetBytes = table.spill_offset_bytes(),
                 .runBytes = table.run_bytes(),
                 .tripBytes = table.trip_bytes(),
                 .step = table.step(),
                 .location = table.location()->str()};
  for (const fb::SpillDimension *dimension : *table.dimensions())
    copy.dimensions.push_back({dimension->count(), dimension->stride_bytes()});
  return copy;
}

Result<Command> decodeCommand(const fb::Command &table) {
  if (const fb::Dispatch *dispatch = table.action_as_Dispatch())
    return Command(decodeDispatch(*dispatch));
  if (const fb::Upload *upload = table.action_as_Upload())
    return Command(Upload{upload->constant(), upload->constant_offset_bytes(),
                          upload->arena_offset_bytes(), upload->size_bytes(),
                          upload->step(), upload->location()->str(),
                          upload->reader_step()});
  if (const fb::UploadRows *rows = table.action_as_UploadRows())
    return Command(UploadRows{
        rows->constant(), rows->constant_offset_bytes(),
        rows->arena_offset_bytes(), rows->row_bytes(), rows->table_row_count(),
        rows->numbers_offset_bytes(), rows->number_count(), rows->step(),
        rows->location()->str()});
  if (const fb::SpillCopy *copy = table.action_as_SpillCopy())
    return Command(decodeSpillCopy(*copy));
  if (table.action_as_Barrier())
    return Command(Barrier{});
  if (const fb::Repeat *repeat = table.action_as_Repeat())
    return Command(Repeat{repeat->count(), repeat->length()});
  if (const fb::Branch *branch = table.action_as_Branch())
    return Command(Branch{branch->predicate_offset_bytes(),
                          branch->then_length(), branch->else_length()});
  if (const fb::Loop *loop = table.action_as_Loop())
    return Command(Loop{loop->predicate_offset_bytes(), loop->length()});
  if (const fb::StopPoint *stop = table.action_as_StopPoint())
    return Command(StopPoint{stop->name()->str(), stop->follows_state_write()});
  return refuseAsUnsupported("the command '" + table.name()->str() + "'");
}

Result<Tensor> decodeTensor(const fb::Tensor &table) {
  if (table.type() > fb::ElementType::MAX)
    return refuseAsUnsupported("element type " +
                               std::to_string(static_cast<int>(table.type())));
  if (table.is_unsigned() && (table.type() < fb::ElementType::I8 ||
                              table.type() > fb::ElementType::I64))
    return Error{"a tensor is unsigned, but not of integers"};
  Tensor tensor{static_cast<ElementType>(table.type()),
                {table.shape()->begin(), table.shape()->end()},
                table.offset_bytes(),
                table.donated(),
                table.is_unsigned(),
                flatbuffers::GetString(table.name())};
  if (const auto *sizes = table.sizes())
    tensor.sizes.assign(sizes->begin(), sizes->end());
  return tensor;
}

Result<State> decodeState(const fb::State &table) {
  SNUG_TRY_LET(tensor, decodeTensor(*table.tensor()));
  State state{table.name()->str(), std::move(tensor), table.block(),
              table.fill_bits()};
  if (table.decoded()) {
    SNUG_TRY_LET(decoded, decodeTensor(*table.decoded()));
    state.decoded = std::move(decoded);
  }
  return state;
}

Result<Exposed> decodeExposed(const fb::Exposed &table) {
  SNUG_TRY_LET(tensor, decodeTensor(*table.tensor()));
  return Exposed{table.name()->str(), std::move(tensor)};
}

Result<Size> decodeSize(const fb::Size &table) {
  if (table.kind() > fb::SizeKind::MAX)
    return refuseAsUnsupported("size kind " +
                               std::to_string(static_cast<int>(table.kind())));
  return Size{static_cast<Size::Kind>(table.kind()),
              flatbuffers::GetString(table.name()),
              table.lower(),
              table.upper(),
              table.left(),
              table.right(),
              table.offset_bytes(),
              table.step()};
}

Result<Entry> decodeEntry(const fb::Entry &table) {
  Entry entry{.name = table.name()->str()};
  SNUG_TRY(decodeAll(*table.inputs(), decodeTensor, entry.inputs));
  SNUG_TRY(decodeAll(*table.results(), decodeTensor, entry.results));
  SNUG_TRY(decodeAll(*table.commands(), decodeCommand, entry.commands));
  for (const fb::LiveRange *live : *table.live_ranges())
    entry.liveRanges.push_back({live->offset_bytes(), live->size_bytes(),
                                live->lower(), live->upper()});
  SNUG_TRY(decodeAll(*table.exposed(), decodeExposed, entry.exposed));
  if (const auto *sizes = table.sizes())
    SNUG_TRY(decodeAll(*sizes, decodeSize, entry.sizes));
  if (const auto *checks = table.checks())
    for (const fb::SizeCheck *check : *checks)
      entry.checks.push_back({check->size(), check->message()->str()});
  entry.sizesOffsetBytes = table.sizes_offset_bytes();
  return entry;
}

/// Checks what FlatBuffers' verifier leaves open: that vectors are aligned for
/// their elements, and that sharing does not make a small table decode into a
/// huge program.
class Survey {
public:
  explicit Survey(uint64_t tableBytes)
      : leftBytes(maxExpansion * tableBytes + spareBytes) {}

  bool accepts(const fb::Program &program) {
    addStrings(*program.requirements()->features());
    addStrings(*program.frozen_states());
    for (const fb::Constant *constant : *program.constants())
      add(*constant->name());
    if (const auto *streamed = program.streamed_constants())
      for (const fb::StreamedConstant *constant : *streamed)
        add(*constant->name());
    for (const fb::Kernel *kernel : *program.kernels()) {
      add(*kernel->name());
      add(*kernel->spirv());
    }
    if (const auto *metadata = program.metadata())
      for (const fb::Metadata *item : *metadata) {
        add(*item->key());
        add(*item->value());
      }
    if (const fb::Producer *producer = program.producer())
      addStrings(*producer->options());
    addNamedTensors(*program.states());
    for (const fb::State *state : *program.states())
      if (state->decoded())
        addTensor(*state->decoded());
    for (const fb::Entry *entry : *program.entries())
      addEntry(*entry);
    return isSound;
  }

private:
  /// Dispatches share their locations, which may be long.
  static constexpr uint64_t maxExpansion = 64;
  static constexpr uint64_t spareBytes = 1 << 20;

  template <typename Item>
  void add(const flatbuffers::Vector<Item> &vector) {
    using Element = std::remove_pointer_t<Item>;
    uint64_t sizeBytes = uint64_t{vector.size()} * sizeof(Element);
    isSound &=
        sizeBytes <= leftBytes &&
        (sizeBytes == 0 ||
         reinterpret_cast<uintptr_t>(vector.Data()) % alignof(Element) == 0);
    leftBytes -= std::min(sizeBytes, leftBytes);
  }

  void addStrings(const auto &strings) {
    for (const flatbuffers::String *text : strings)
      add(*text);
  }

  void addTensor(const fb::Tensor &tensor) {
    add(*tensor.shape());
    if (tensor.name())
      add(*tensor.name());
    if (tensor.sizes())
      add(*tensor.sizes());
  }

  void addSizes(const fb::Entry &entry) {
    if (const auto *sizes = entry.sizes())
      for (const fb::Size *size : *sizes)
        if (size->name())
          add(*size->name());
    if (const auto *checks = entry.checks())
      for (const fb::SizeCheck *check : *checks)
        add(*check->message());
  }

  void addNamedTensors(const auto &tables) {
    for (const auto *table : tables) {
      add(*table->name());
      addTensor(*table->tensor());
    }
  }

  void addEntry(const fb::Entry &entry) {
    add(*entry.name());
    add(*entry.live_ranges());
    addSizes(entry);
    addNamedTensors(*entry.exposed());
    for (const auto *tensors : {entry.inputs(), entry.results()})
      for (const fb::Tensor *tensor : *tensors)
        addTensor(*tensor);
    for (const fb::Command *command : *entry.commands()) {
      if (const fb::StopPoint *stop = command->action_as_StopPoint())
        add(*stop->name());
      if (const fb::Upload *upload = command->action_as_Upload())
        add(*upload->location());
      if (const fb::UploadRows *rows = command->action_as_UploadRows())
        add(*rows->location());
      if (const fb::SpillCopy *copy = command->action_as_SpillCopy()) {
        add(*copy->dimensions());
        add(*copy->location());
      }
      if (const fb::Dispatch *dispatch = command->action_as_Dispatch()) {
        add(*dispatch->bindings());
        add(*dispatch->location());
      }
    }
  }

  uint64_t leftBytes;
  bool isSound = true;
};

bool isWellFormed(std::span<const std::byte> bytes) {
  if (bytes.size() > maxTableBytes)
    return false;
  constexpr flatbuffers::uoffset_t maxDepth = 64;
  // The default of a million tables would limit the length of a program.
  auto maxTables = static_cast<flatbuffers::uoffset_t>(
      bytes.size() / sizeof(flatbuffers::soffset_t));
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size(), maxDepth,
      maxTables);
  return fb::VerifyProgramBuffer(verifier) &&
         Survey(bytes.size()).accepts(*fb::GetProgram(bytes.data()));
}

} // namespace

Result<Program> decodeTable(std::span<const std::byte> bytes) {
  if (!isWellFormed(bytes))
    return Error{"its table is malformed"};
  const fb::Program &table = *fb::GetProgram(bytes.data());
  SNUG_TRY_LET(requirements, decodeRequirements(*table.requirements()));
  Program program{.requirements = requirements};
  SNUG_TRY(decodeAll(*table.blocks(), decodeBlock, program.blocks));
  SNUG_TRY(decodeAll(*table.constants(), decodeConstant, program.constants));
  SNUG_TRY(decodeAll(*table.kernels(), decodeKernel, program.kernels));
  SNUG_TRY(decodeAll(*table.entries(), decodeEntry, program.entries));
  SNUG_TRY(decodeAll(*table.states(), decodeState, program.states));
  for (const flatbuffers::String *name : *table.frozen_states())
    program.frozenStates.push_back(name->str());
  if (const auto *streamed = table.streamed_constants())
    SNUG_TRY(decodeAll(*streamed, decodeStreamed, program.streamedConstants));
  program.spillBytes = table.spill_bytes();
  if (const auto *metadata = table.metadata())
    for (const fb::Metadata *item : *metadata)
      program.metadata.push_back({item->key()->str(), item->value()->str()});
  if (const fb::Producer *producer = table.producer()) {
    program.producer.version = producer->version()->str();
    for (const flatbuffers::String *option : *producer->options())
      program.producer.options.push_back(option->str());
  }
  return program;
}

} // namespace snug::format
