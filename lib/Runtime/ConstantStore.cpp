//===- ConstantStore.cpp - A device's constants, by content ---------------===//
// Constants count as equal if their sizes and 128-bit hashes are; an external
// one has no bytes to compare. A block with nothing to share is laid out as the
// file says, and any other is packed again without what is shared. Whole blocks
// are counted by reference, so one shared constant keeps its neighbours too.
//===----------------------------------------------------------------------===//

#include "ConstantStore.h"

#include "Transfer.h"
#include "snug/Format/ConstantIndex.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::runtime {
namespace {

using format::BlockKind;
using format::Constant;

/// Calls `visit` with the position of each constant of a `Constants` block, in
/// order of place, and with that of the first constant at the same place.
template <typename Visitor>
Status forEachStored(const format::Program &program, Visitor visit) {
  format::ConstantIndex index(program);
  const Constant *first = nullptr;
  for (const Constant *constant : index.getSorted()) {
    if (program.blocks[constant->block].kind != BlockKind::Constants)
      continue;
    if (!first || first->block != constant->block ||
        first->offsetBytes != constant->offsetBytes)
      first = constant;
    SNUG_TRY(visit(constant - program.constants.data(),
                   first - program.constants.data()));
  }
  return {};
}

} // namespace

Place ConstantStore::find(const Constant &constant) const {
  auto found =
      residents.find({constant.stored.hash, constant.stored.sizeBytes});
  if (found == residents.end())
    return {};
  return {found->second.block.lock(), found->second.offsetBytes};
}

Result<ConstantLayout>
ConstantStore::layOut(const format::Program &program) const {
  ConstantLayout layout;
  std::vector<bool> isRepacked(program.blocks.size());
  for (const Constant &constant : program.constants) {
    const Place &place = layout.places.emplace_back(find(constant));
    if (place.block)
      isRepacked[constant.block] = true;
    else if (constant.isExternal && constant.stored.sizeBytes != 0)
      return Error{"constant '" + constant.name +
                       "' is not on the device; first load the program that "
                       "--share-with named",
                   ErrorKind::NotAvailable};
  }
  for (size_t index = 0; index < program.blocks.size(); ++index) {
    const format::Block &block = program.blocks[index];
    layout.newBlockBytes.push_back(block.kind == BlockKind::Constants &&
                                           !isRepacked[index]
                                       ? block.sizeBytes
                                       : 0);
  }
  SNUG_TRY(forEachStored(program, [&](size_t index, size_t first) {
    const Constant &constant = program.constants[index];
    Place &place = layout.places[index];
    if (index != first) {
      place = layout.places[first];
    } else if (!isRepacked[constant.block]) {
      place.offsetBytes = constant.offsetBytes;
    } else if (!place.block) {
      uint64_t &blockBytes = layout.newBlockBytes[constant.block];
      place.offsetBytes = blockBytes;
      blockBytes += roundUp(constant.stored.sizeBytes,
                            program.requirements.alignmentBytes);
    }
    return Status();
  }));
  return layout;
}

Result<std::vector<Place>> ConstantStore::load(Context &context,
                                               const format::Reader &file,
                                               ConstantLayout layout) {
  const format::Program &program = file.getProgram();
  std::vector<std::shared_ptr<const Buffer>> blocks;
  for (uint64_t sizeBytes : layout.newBlockBytes) {
    SNUG_TRY_LET(buffer, Buffer::create(context, sizeBytes, Placement::Device));
    blocks.push_back(std::make_shared<const Buffer>(std::move(buffer)));
  }
  bool isAnyNew = std::ranges::max(layout.newBlockBytes) != 0;
  SNUG_TRY_LET(
      transfer,
      Transfer::create(context,
                       isAnyNew ? format::getLoadStagingBytes(program) : 0));
  SNUG_TRY(forEachStored(program, [&](size_t index, size_t first) -> Status {
    const Constant &constant = program.constants[index];
    Place &place = layout.places[index];
    bool isNew = !place.block;
    if (isNew)
      place.block = blocks[constant.block];
    if (index != first)
      return {};
    // A damaged file is refused whatever else happens to be loaded.
    return file.readConstant(
        constant, [&](uint64_t offsetBytes, std::span<const std::byte> piece) {
          return isNew ? transfer.write(*place.block,
                                        place.offsetBytes + offsetBytes, piece)
                       : Status();
        });
  }));
  SNUG_TRY(transfer.flush());

  std::erase_if(residents,
                [](const auto &item) { return item.second.block.expired(); });
  for (size_t index = 0; index < program.constants.size(); ++index) {
    const format::StoredBytes &stored = program.constants[index].stored;
    const Place &place = layout.places[index];
    if (place.block &&
        place.offsetBytes % context.getTarget().alignmentBytes == 0)
      residents.try_emplace({stored.hash, stored.sizeBytes},
                            Resident{place.block, place.offsetBytes});
  }
  return std::move(layout.places);
}

} // namespace snug::runtime
