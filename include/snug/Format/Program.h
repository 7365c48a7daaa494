//===- Program.h - The contents of a .snug file -----------------*- C++ -*-===//
// Plain structs that the compiler fills and the launcher replays.
//===----------------------------------------------------------------------===//

#ifndef SNUG_FORMAT_PROGRAM_H
#define SNUG_FORMAT_PROGRAM_H

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace snug::format {

/// Stored densely, in row-major order; `I1` takes a byte that is 0 or 1.
enum class ElementType : uint8_t { I1, I8, I16, I32, I64, F16, BF16, F32, F64 };

/// What a device must offer to run the program.
struct Requirements {
  bool int64 = false;
  bool float64 = false;
  uint32_t bindings = 0;
  uint32_t invocations = 0;
  uint32_t sharedBytes = 0;
  std::array<uint32_t, 3> workgroupCount = {0, 0, 0};
  uint64_t bindingBytes = 0;
  /// Every binding starts at a multiple of this.
  uint32_t alignmentBytes = 256;
  /// Zero when the kernels work with any subgroup size.
  uint32_t subgroupSize = 0;

  bool operator==(const Requirements &) const = default;
};

enum class BlockKind : uint8_t { Constants, State, Arena };

/// One Vulkan allocation with one buffer on it. A program has one arena.
struct Block {
  BlockKind kind = BlockKind::Arena;
  uint64_t sizeBytes = 0;

  bool operator==(const Block &) const = default;
};

struct Range {
  uint32_t block = 0;
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;

  bool operator==(const Range &) const = default;
};

/// XXH3-128 of a constant's bytes.
struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  bool operator==(const Hash &) const = default;
};

/// Where a constant's bytes lie in the file.
struct StoredBytes {
  uint64_t fileOffsetBytes = 0;
  uint64_t sizeBytes = 0;
  Hash hash;

  bool operator==(const StoredBytes &) const = default;
};

struct Constant {
  std::string name;
  StoredBytes stored;
  uint32_t block = 0;
  uint64_t offsetBytes = 0;

  bool operator==(const Constant &) const = default;
};

/// A compute shader whose storage buffers are bindings 0 to `bindingCount` - 1
/// of set 0.
struct Kernel {
  /// Also the name of the SPIR-V entry point.
  std::string name;
  std::vector<uint32_t> spirv;
  uint32_t bindingCount = 0;

  bool operator==(const Kernel &) const = default;
};

struct Dispatch {
  uint32_t kernel = 0;
  std::array<uint32_t, 3> workgroups = {1, 1, 1};
  std::vector<Range> bindings;
  /// Its time, on the scale of `LiveRange`.
  uint32_t step = 0;
  /// The source location, for messages.
  std::string location;

  bool operator==(const Dispatch &) const = default;
};

/// Orders all earlier reads and writes before all later ones.
struct Barrier {
  bool operator==(const Barrier &) const = default;
};

using Command = std::variant<Dispatch, Barrier>;

/// An input or a result. It lies in the arena.
struct Tensor {
  ElementType type = ElementType::F32;
  std::vector<uint64_t> shape;
  uint64_t offsetBytes = 0;
  /// A call may overwrite this input, which must then be set again.
  bool donated = false;

  bool operator==(const Tensor &) const = default;
};

/// Arena bytes that hold a value during steps [lower, upper). Inputs arrive at
/// step 0, and results leave one step after the last dispatch.
struct LiveRange {
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;
  uint32_t lower = 0;
  uint32_t upper = 0;

  bool operator==(const LiveRange &) const = default;
};

struct Entry {
  std::string name;
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  std::vector<Command> commands;
  std::vector<LiveRange> liveRanges;

  bool operator==(const Entry &) const = default;
};

struct Program {
  Requirements requirements;
  std::vector<Block> blocks;
  std::vector<Constant> constants;
  std::vector<Kernel> kernels;
  std::vector<Entry> entries;

  bool operator==(const Program &) const = default;
};

} // namespace snug::format

#endif // SNUG_FORMAT_PROGRAM_H
