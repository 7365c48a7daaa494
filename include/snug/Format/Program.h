//===- Program.h - The contents of a .snug file -----------------*- C++ -*-===//
// Plain structs that the compiler fills and the launcher runs.
//===----------------------------------------------------------------------===//

#ifndef SNUG_FORMAT_PROGRAM_H
#define SNUG_FORMAT_PROGRAM_H

#include "snug/Format/Hash.h"
#include "snug/TensorIO/Tensors.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace snug::format {

/// What a device must offer to run the program.
struct Requirements {
  bool int64 = false;
  bool float64 = false;
  bool float16 = false;
  uint32_t bindings = 0;
  uint32_t invocations = 0;
  uint32_t sharedBytes = 0;
  std::array<uint32_t, 3> workgroupCount = {0, 0, 0};
  uint64_t bindingBytes = 0;
  /// Every binding starts at a multiple of this.
  uint32_t alignmentBytes = 256;
  /// Zero when the kernels work with any subgroup size.
  uint32_t subgroupSize = 0;
  bool integerDot = false;
  bool storage16 = false;
  bool storage8 = false;
  bool subgroups = false;
  bool addresses = false;

  bool operator==(const Requirements &) const = default;
};

/// An `External` block is never allocated: it only gives external constants an
/// address for bindings to name.
enum class BlockKind : uint8_t { Constants, State, Arena, External };

/// One Vulkan allocation with one buffer on it, unless it has segments. A
/// program has one arena.
struct Block {
  BlockKind kind = BlockKind::Arena;
  uint64_t sizeBytes = 0;
  /// If not 0, the arena is cut into allocations of this size and a last one
  /// for the rest, and no range crosses from one to the next.
  uint64_t segmentBytes = 0;

  bool operator==(const Block &) const = default;
};

struct Range {
  uint32_t block = 0;
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;

  bool operator==(const Range &) const = default;
};

/// Where a constant's bytes lie in the file.
struct StoredBytes {
  uint64_t fileOffsetBytes = 0;
  uint64_t sizeBytes = 0;
  Hash hash;

  bool operator==(const StoredBytes &) const = default;
};

/// A binding of a constant lies within it and its padding to the alignment,
/// since the launcher may find the same bytes elsewhere on the device.
struct Constant {
  std::string name;
  StoredBytes stored;
  uint32_t block = 0;
  uint64_t offsetBytes = 0;
  /// The file holds no bytes, and `stored` only the size and the hash: another
  /// program on the device supplies them. It lies in an `External` block.
  bool isExternal = false;

  bool operator==(const Constant &) const = default;
};

/// It stays in the file, and commands copy parts of it to the arena.
struct StreamedConstant {
  std::string name;
  StoredBytes stored;

  bool operator==(const StreamedConstant &) const = default;
};

/// As many addresses as the 128 bytes of push constants that Vulkan promises.
inline constexpr uint32_t maxAddressedBindings = 16;

/// A compute shader whose storage buffers are bindings 0 to `bindingCount` - 1
/// of set 0. If the program needs `addresses`, the push constants are those of
/// the first bindings.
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
  /// Roughly how many multiply-adds or elements it works through, which bounds
  /// a submission. With 0, the launcher estimates it from the bindings' sizes.
  uint64_t work = 0;

  bool operator==(const Dispatch &) const = default;
};

/// Copies a part of a streamed constant to the arena.
struct Upload {
  /// A position in `Program::streamedConstants`.
  uint32_t constant = 0;
  uint64_t constantOffsetBytes = 0;
  uint64_t arenaOffsetBytes = 0;
  uint64_t sizeBytes = 0;
  uint32_t step = 0;
  std::string location;
  /// If not 0, only the dispatch of this step uses the copy, and only reads it.
  /// It may then bind the constant itself, where the device holds that.
  uint32_t readerStep = 0;

  bool operator==(const Upload &) const = default;
};

/// Copies rows of a table in a streamed constant to the arena, side by side.
struct UploadRows {
  uint32_t constant = 0;
  /// Where the table starts.
  uint64_t constantOffsetBytes = 0;
  uint64_t arenaOffsetBytes = 0;
  uint64_t rowBytes = 0;
  uint64_t tableRowCount = 0;
  /// Where the arena holds the rows' numbers, as i32. Each is clamped to the
  /// table.
  uint64_t numbersOffsetBytes = 0;
  uint64_t numberCount = 0;
  uint32_t step = 0;
  std::string location;

  bool operator==(const UploadRows &) const = default;
};

/// Copies evenly spaced runs of the spill store to or from the arena, where
/// they lie side by side.
struct SpillCopy {
  struct Dimension {
    uint64_t count = 0;
    uint64_t strideBytes = 0;

    bool operator==(const Dimension &) const = default;
  };

  bool isToArena = false;
  uint64_t arenaOffsetBytes = 0;
  uint64_t spillOffsetBytes = 0;
  uint64_t runBytes = 0;
  /// Where the runs start, outermost first. With none there is one run.
  std::vector<Dimension> dimensions;
  /// Added to `spillOffsetBytes` for each past trip of the `Repeat` that the
  /// command is directly in.
  int64_t tripBytes = 0;
  uint32_t step = 0;
  std::string location;

  bool operator==(const SpillCopy &) const = default;
};

/// Orders all earlier reads and writes before all later ones.
struct Barrier {
  bool operator==(const Barrier &) const = default;
};

// Commands are flat: a control command governs those that follow it, and a
// length counts all of them, nested ones included. A predicate is one byte of
// the arena, true unless it is 0.

struct Repeat {
  uint64_t count = 0;
  uint32_t length = 0;

  bool operator==(const Repeat &) const = default;
};

struct Branch {
  uint64_t predicateOffsetBytes = 0;
  uint32_t thenLength = 0;
  uint32_t elseLength = 0;

  bool operator==(const Branch &) const = default;
};

/// Runs its body while the predicate is true, testing it before each trip.
struct Loop {
  uint64_t predicateOffsetBytes = 0;
  uint32_t length = 0;

  bool operator==(const Loop &) const = default;
};

/// Where a call may end once the exposed value `name` is written. Each exposed
/// value has one, outside all control commands.
struct StopPoint {
  std::string name;
  /// A call that ended here would leave state half updated.
  bool followsStateWrite = false;

  bool operator==(const StopPoint &) const = default;
};

using Command = std::variant<Dispatch, Barrier, Repeat, Branch, Loop, StopPoint,
                             Upload, UploadRows, SpillCopy>;

/// Of control commands within each other.
inline constexpr uint32_t maxNestingDepth = 64;

/// Lasts between calls. A constant at its place is its initial value; without
/// one, every element starts as the low bytes of `fillBits`.
struct State {
  std::string name;
  /// Its offset is in `block`, which is a `State` block.
  Tensor tensor;
  uint32_t block = 0;
  uint64_t fillBits = 0;
  /// If it is compressed, what callers see instead of `tensor`.
  std::optional<Tensor> decoded = {};

  const Tensor &getSeen() const { return decoded ? *decoded : tensor; }

  bool operator==(const State &) const = default;
};

/// A value that stays live to the end of the run.
struct Exposed {
  std::string name;
  Tensor tensor;

  bool operator==(const Exposed &) const = default;
};

/// Arena bytes that hold a value during steps [lower, upper). Inputs arrive at
/// step 0, and results leave one step after the last command. Steps are
/// numbered once, in file order: a dispatch or a copy takes one, and a
/// control command one before its bodies and one after them.
struct LiveRange {
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;
  uint32_t lower = 0;
  uint32_t upper = 0;

  bool operator==(const LiveRange &) const = default;
};

/// A number that may differ from call to call.
struct Size {
  /// An `Input` comes from the shapes of the inputs, and `Data` from a kernel.
  /// `Less` and `Equal` give 0 or 1, and a division by 0 gives 0.
  enum class Kind : uint8_t {
    Input,
    Data,
    Constant,
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Min,
    Max,
    Less,
    Equal
  };

  Kind kind = Kind::Constant;
  /// Of `Input` and `Data`.
  std::string name = {};
  /// Of `Input` and `Data`, the range that is checked, both ends included. Of a
  /// `Constant`, both are its value.
  int64_t lower = 0;
  int64_t upper = 0;
  /// The operands of the other kinds: earlier positions in `Entry::sizes`.
  uint32_t left = 0;
  uint32_t right = 0;
  /// Where a kernel leaves `Data` in the arena, as an i32 that may be out of
  /// range. It stays there to the end of the call.
  uint64_t offsetBytes = 0;
  /// The step that writes `Data`. A call that stops earlier does not know it.
  uint32_t step = 0;

  bool operator==(const Size &) const = default;
};

/// The call fails with `message` if that size is 0.
struct SizeCheck {
  uint32_t size = 0;
  std::string message = {};

  bool operator==(const SizeCheck &) const = default;
};

struct Entry {
  std::string name;
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  std::vector<Command> commands;
  std::vector<LiveRange> liveRanges;
  std::vector<Exposed> exposed;
  /// Inputs name only `Input` sizes; results and exposed values name any.
  std::vector<Size> sizes = {};
  std::vector<SizeCheck> checks = {};
  /// Before a call, the host writes one i32 for each size here in the arena: 0
  /// for one that depends on `Data`. They are live as an input is.
  uint64_t sizesOffsetBytes = 0;

  bool operator==(const Entry &) const = default;
};

/// The user's own text. Keys are distinct.
struct Metadata {
  std::string key;
  std::string value;

  bool operator==(const Metadata &) const = default;
};

/// What made a file. Files from before it was recorded have neither field.
struct Producer {
  std::string version;
  /// As flags of `snug-compile`, without those that name files.
  std::vector<std::string> options;

  bool operator==(const Producer &) const = default;
};

struct Program {
  Requirements requirements;
  std::vector<Block> blocks;
  std::vector<Constant> constants;
  std::vector<Kernel> kernels;
  std::vector<Entry> entries;
  std::vector<State> states;
  /// The names of state that became constants.
  std::vector<std::string> frozenStates;
  std::vector<StreamedConstant> streamedConstants;
  std::vector<Metadata> metadata;
  Producer producer;
  /// The size of the store outside the device, of which each instance has one.
  uint64_t spillBytes = 0;

  bool operator==(const Program &) const = default;
};

} // namespace snug::format

#endif // SNUG_FORMAT_PROGRAM_H
