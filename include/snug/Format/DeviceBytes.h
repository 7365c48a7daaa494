//===- DeviceBytes.h - What the launcher allocates --------------*- C++ -*-===//
// The compiler's report and the launcher share these rules. The launcher first
// allocates the constant blocks, and fills them through the load staging. It
// frees that, then allocates the state, the arena and the call staging.
// Unified memory needs no staging, and nothing of size 0 is allocated.
//===----------------------------------------------------------------------===//

#ifndef SNUG_FORMAT_DEVICEBYTES_H
#define SNUG_FORMAT_DEVICEBYTES_H

#include "snug/Format/Program.h"
#include "snug/Format/Target.h"

namespace snug::format {

/// The size of the parts into which an arena is cut if it is larger.
uint64_t getMaxSegmentBytes(const Target &target);

/// Makes room for a constant or a state in a block of `kind`, which grows.
Range reserveRange(Program &program, BlockKind kind, uint64_t sizeBytes,
                   const Target &target);

/// `program` must have one.
const Block &getArena(const Program &program);
uint64_t getArenaBytes(const Program &program);

uint64_t sumBlockBytes(const Program &program, BlockKind kind);

/// How many allocations back a block, and the size of each.
uint64_t countSegments(const Block &block);
uint64_t getSegmentBytes(const Block &block, uint64_t segment);

/// What an upload writes to the arena.
uint64_t getUploadedBytes(const Upload &upload);
uint64_t getUploadedBytes(const UploadRows &upload);
/// Either way.
uint64_t getCopiedBytes(const SpillCopy &copy);
/// What an upload of rows reads in the arena.
uint64_t getNumbersBytes(const UploadRows &upload);

/// The buffer through which constants reach the device. At most 8 MiB, and
/// above 256 KiB only as far as that leaves the peak unchanged.
uint64_t getLoadStagingBytes(const Program &program);

/// The buffer through which inputs, results, exposed values, state,
/// predicates and uploads pass, a piece at a time.
uint64_t getCallStagingBytes(const Program &program);

/// What `vkAllocateMemory` is asked for to back a buffer of `sizeBytes`.
uint64_t getAllocationBytes(uint64_t sizeBytes, const Target &target);

/// The same for a staging buffer, which unified memory does without.
uint64_t getStagingAllocationBytes(uint64_t sizeBytes, const Target &target);

/// What one instance holds: its arena, call staging and state.
uint64_t getInstanceBytes(const Program &program, const Target &target);

/// The most that the launcher ever holds through `vkAllocateMemory`: exact for
/// a target that the device described, and an upper bound for a preset.
uint64_t getDeviceBytes(const Program &program, const Target &target);

/// The most allocations that it holds at once.
uint64_t countAllocations(const Program &program, const Target &target);

} // namespace snug::format

#endif // SNUG_FORMAT_DEVICEBYTES_H
