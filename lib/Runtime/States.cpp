//===- States.cpp - An instance's state -----------------------------------===//
// Saving and loading go a piece at a time, so neither needs host memory in
// proportion to the state.
//===----------------------------------------------------------------------===//

#include "States.h"

#include "Lookup.h"
#include "snug/Format/StateCodec.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Safetensors.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <cstring>

namespace snug::runtime {
namespace {

constexpr uint64_t pieceBytes = 1 << 20;

/// A state on the device, in pieces of the bytes that callers see.
class StatePieces {
public:
  StatePieces(Transfer &transfer, const Buffer &block,
              const format::State &state)
      : transfer(transfer), block(block), state(state) {
    if (state.decoded)
      codec = format::StateCodec::find(*state.decoded, state.tensor);
  }

  /// Calls `visit` with the offset and the size of each piece.
  Status forEach(auto visit) const {
    uint64_t sizeBytes = format::getTensorBytes(state.getSeen());
    uint64_t step = pieceBytes;
    if (codec)
      step -= step % codec->getDecodedUnitBytes();
    for (uint64_t offset = 0; offset < sizeBytes; offset += step)
      if (Status done = visit(offset, std::min(step, sizeBytes - offset));
          !done.ok())
        return done.error().within("state '" + state.name + "'");
    return {};
  }

  /// Whether all of `bytes` can be written, so that a refusal changes nothing.
  Status checkRange(std::span<const std::byte> bytes) const {
    if (!codec || !codec->hasRange())
      return {};
    return forEach([&](uint64_t offset, uint64_t size) -> Status {
      SNUG_TRY(codec->encode(bytes.subspan(offset, size)));
      return {};
    });
  }

  Status read(uint64_t offset, std::span<std::byte> piece) const {
    if (!codec)
      return transfer.read(block, locate(offset), piece);
    std::vector<std::byte> stored(locate(piece.size()) - locate(0));
    SNUG_TRY(transfer.read(block, locate(offset), stored));
    SNUG_TRY_LET(decoded, codec->decode(stored));
    std::ranges::copy(decoded, piece.begin());
    return {};
  }

  Status write(uint64_t offset, std::span<const std::byte> piece) const {
    if (!codec)
      return transfer.write(block, locate(offset), piece);
    SNUG_TRY_LET(stored, codec->encode(piece));
    return transfer.write(block, locate(offset), stored);
  }

private:
  uint64_t locate(uint64_t offset) const {
    if (codec)
      offset =
          offset / codec->getDecodedUnitBytes() * codec->getStoredUnitBytes();
    return state.tensor.offsetBytes + offset;
  }

  Transfer &transfer;
  const Buffer &block;
  const format::State &state;
  std::optional<format::StateCodec> codec;
};

Status fillState(Transfer &transfer, const Buffer &block,
                 const format::State &state) {
  uint64_t elementBytes = format::getElementBytes(state.tensor.type);
  std::array<std::byte, 4096> pattern;
  for (size_t offset = 0; offset < pattern.size(); offset += elementBytes)
    std::memcpy(&pattern[offset], &state.fillBits, elementBytes);
  std::array<uint32_t, 2> words = {};
  std::memcpy(words.data(), pattern.data(), sizeof(words));

  // The device fills whole words with one value; the rest is copied.
  uint64_t offsetBytes = state.tensor.offsetBytes;
  uint64_t sizeBytes = format::getTensorBytes(state.tensor);
  uint64_t doneBytes = 0;
  if (words[0] == words[1] && offsetBytes % sizeof(uint32_t) == 0) {
    doneBytes = roundDown(sizeBytes, sizeof(uint32_t));
    SNUG_TRY(transfer.fill(block, offsetBytes, doneBytes, words[0]));
  }
  for (; doneBytes < sizeBytes; doneBytes += pattern.size())
    SNUG_TRY(transfer.write(block, offsetBytes + doneBytes,
                            std::span(pattern).first(std::min<uint64_t>(
                                pattern.size(), sizeBytes - doneBytes))));
  return {};
}

Status checkSaved(const format::Program &program,
                  const format::Safetensors &saved) {
  for (const auto &[name, tensor] : saved.getTensors())
    SNUG_TRY(findState(program, name));
  for (const format::State &state : program.states) {
    const format::Safetensor *tensor = saved.find(state.name);
    std::string place = "state '" + state.name + "'";
    if (!tensor)
      return Error{"it lacks " + place};
    const format::Tensor &seen = state.getSeen();
    if (tensor->getElementType() != seen.type || tensor->shape != seen.shape)
      return Error{place + " is " + format::describeShape(seen.shape) + " " +
                   std::string(format::getDtype(seen.type)) + ", not " +
                   format::describeShape(tensor->shape) + " " + tensor->dtype};
    if (Status valid = checkElements(seen, tensor->bytes); !valid.ok())
      return valid.error().within(place);
  }
  return {};
}

} // namespace

Status checkElements(const format::Tensor &tensor,
                     std::span<const std::byte> bytes) {
  if (tensor.type != format::ElementType::I1 || bytes.empty() ||
      std::ranges::max(bytes) <= std::byte{1})
    return {};
  return Error{"each byte of an i1 tensor must be 0 or 1"};
}

Status States::allocate() {
  for (const format::Block &block : loaded.getProgram().blocks) {
    SNUG_TRY_LET(buffer, Buffer::create(loaded.getDevice()->context,
                                        block.kind == format::BlockKind::State
                                            ? block.sizeBytes
                                            : 0,
                                        Placement::Device));
    blocks.push_back(std::move(buffer));
  }
  return {};
}

Status States::checkWhole(size_t state) const {
  if (isWhole[state])
    return {};
  return Error{
      "state '" + states[state].name +
          "' was left half updated by a failure; reset, load or write it",
      ErrorKind::NotAvailable};
}

Status States::checkAllWhole() const {
  for (size_t state = 0; state < states.size(); ++state)
    SNUG_TRY(checkWhole(state));
  return {};
}

Status States::read(Transfer &transfer, size_t state,
                    std::span<std::byte> bytes) const {
  StatePieces pieces(transfer, getBlock(state), states[state]);
  return pieces.forEach([&](uint64_t offset, uint64_t size) {
    return pieces.read(offset, bytes.subspan(offset, size));
  });
}

Status States::write(Transfer &transfer, size_t state,
                     std::span<const std::byte> bytes) {
  StatePieces pieces(transfer, getBlock(state), states[state]);
  SNUG_TRY(pieces.checkRange(bytes));
  isWhole[state] = false;
  SNUG_TRY(pieces.forEach([&](uint64_t offset, uint64_t size) {
    return pieces.write(offset, bytes.subspan(offset, size));
  }));
  SNUG_TRY(transfer.flush());
  isWhole[state] = true;
  return {};
}

Status States::reset(Transfer &transfer, size_t state) {
  isWhole[state] = false;
  const Buffer &block = getBlock(state);
  if (const format::Constant *initial = loaded.findInitialValue(states[state]))
    SNUG_TRY(loaded.readInitialValue(
        *initial, [&](uint64_t offsetBytes, std::span<const std::byte> piece) {
          return transfer.write(block, initial->offsetBytes + offsetBytes,
                                piece);
        }));
  else
    SNUG_TRY(fillState(transfer, block, states[state]));
  SNUG_TRY(transfer.flush());
  isWhole[state] = true;
  return {};
}

Status States::save(Transfer &transfer, const std::string &path) const {
  SNUG_TRY(checkAllWhole());
  std::vector<format::SafetensorsWriter::Entry> entries;
  entries.reserve(states.size());
  for (const format::State &state : states) {
    const format::Tensor &seen = state.getSeen();
    entries.push_back({state.name, seen.type, seen.shape, seen.isUnsigned});
  }
  SNUG_TRY_LET(writer, format::SafetensorsWriter::create(path, entries));
  std::vector<std::byte> piece;
  for (size_t state = 0; state < states.size(); ++state) {
    StatePieces pieces(transfer, getBlock(state), states[state]);
    SNUG_TRY(pieces.forEach([&](uint64_t offset, uint64_t size) -> Status {
      piece.resize(size);
      SNUG_TRY(pieces.read(offset, piece));
      return writer.append(state, piece);
    }));
  }
  return writer.commit();
}

Status States::load(Transfer &transfer, const std::string &path) {
  Result<format::Safetensors> saved = format::Safetensors::open(path);
  if (!saved.ok() && saved.error().kind == ErrorKind::Io)
    return saved.error();
  if (!saved.ok())
    return Error{saved.error().message, ErrorKind::BadFile};
  if (Status matches = checkSaved(loaded.getProgram(), *saved); !matches.ok())
    return Error{"cannot load " + path + ": " + matches.error().message,
                 ErrorKind::BadFile};
  for (size_t state = 0; state < states.size(); ++state)
    SNUG_TRY(StatePieces(transfer, getBlock(state), states[state])
                 .checkRange(saved->find(states[state].name)->bytes));

  setAllWhole(false);
  for (size_t state = 0; state < states.size(); ++state) {
    const format::Safetensor &tensor = *saved->find(states[state].name);
    StatePieces pieces(transfer, getBlock(state), states[state]);
    SNUG_TRY(pieces.forEach([&](uint64_t offset, uint64_t size) -> Status {
      std::span<const std::byte> piece = tensor.bytes.subspan(offset, size);
      SNUG_TRY(pieces.write(offset, piece));
      tensor.file->release(piece);
      return {};
    }));
  }
  SNUG_TRY(transfer.flush());
  setAllWhole(true);
  return {};
}

} // namespace snug::runtime
