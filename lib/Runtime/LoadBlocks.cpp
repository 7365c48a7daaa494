//===- LoadBlocks.cpp - Allocate and fill blocks --------------------------===//

#include "LoadBlocks.h"

#include "Transfer.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Try.h"

#include <set>

namespace snug::runtime {
namespace {

Status fillBlocks(Context &context, const format::Reader &file,
                  format::BlockKind kind, const std::vector<Buffer> &buffers) {
  const format::Program &program = file.getProgram();
  SNUG_TRY_LET(transfer,
               Transfer::create(context, format::getLoadStagingBytes(program)));
  if (kind == format::BlockKind::State)
    for (const Buffer &buffer : buffers)
      SNUG_TRY(transfer.fill(buffer, 0));

  std::set<std::pair<uint32_t, uint64_t>> uploaded;
  for (const format::Constant &constant : program.constants) {
    if (program.blocks[constant.block].kind != kind ||
        constant.stored.sizeBytes == 0)
      continue;
    // The reader has checked that constants at one place are the same bytes.
    if (!uploaded.emplace(constant.block, constant.offsetBytes).second)
      continue;
    SNUG_TRY(file.readConstant(
        constant, [&](uint64_t offsetBytes, std::span<const std::byte> piece) {
          return transfer.write(buffers[constant.block],
                                constant.offsetBytes + offsetBytes, piece);
        }));
  }
  return transfer.flush();
}

} // namespace

Result<std::vector<Buffer>> loadBlocks(Context &context,
                                       const format::Reader &file,
                                       format::BlockKind kind) {
  std::vector<Buffer> buffers;
  bool anyAllocated = false;
  for (const format::Block &block : file.getProgram().blocks) {
    SNUG_TRY_LET(buffer, Buffer::create(
                             context, block.kind == kind ? block.sizeBytes : 0,
                             Placement::Device));
    anyAllocated |= buffer.getSizeBytes() != 0;
    buffers.push_back(std::move(buffer));
  }
  if (anyAllocated)
    SNUG_TRY(fillBlocks(context, file, kind, buffers));
  return buffers;
}

} // namespace snug::runtime
