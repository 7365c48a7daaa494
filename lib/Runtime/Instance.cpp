//===- Instance.cpp - State, and calls that run in an arena ---------------===//
// Whatever a step may overwrite is marked as ended before the step starts, so a
// failure on the device cannot leave stale data that looks valid.
//===----------------------------------------------------------------------===//

#include "Instance.h"

#include "Packing.h"
#include "Poison.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>

namespace snug::runtime {

Instance::Instance(std::shared_ptr<const LoadedProgram> loaded,
                   std::shared_ptr<Arena> arena, RunOptions options)
    : loaded(std::move(loaded)), program(this->loaded->getProgram()),
      arena(std::move(arena)), options(options), states(*this->loaded) {
  for (const format::Entry &entry : program.entries)
    isInputSet.resize(std::max(isInputSet.size(), entry.inputs.size()));
  for (uint32_t entry = 0; entry < program.entries.size(); ++entry)
    sizes.emplace_back(program, entry);
}

Result<std::unique_ptr<Instance>>
Instance::create(std::shared_ptr<const LoadedProgram> loaded,
                 std::shared_ptr<Arena> arena, RunOptions options,
                 const std::string &spillFolder) {
  if (arena->getDevice() != loaded->getDevice())
    return Error{"the arena and the program belong to different devices"};
  SNUG_TRY(arena->getDevice()->context.checkNotLost());
  std::unique_ptr<Instance> instance(
      new Instance(std::move(loaded), std::move(arena), options));
  SNUG_TRY_LET(spills,
               SpillStore::create(instance->program.spillBytes, spillFolder));
  instance->spills = std::move(spills);
  SNUG_TRY(instance->moveIn());
  return instance;
}

Instance::~Instance() {
  std::scoped_lock lock(arena->mutex);
  std::erase(arena->tenants, this);
  if (arena->occupant == this)
    arena->occupant = nullptr;
}

Status Instance::moveIn() {
  std::scoped_lock lock(arena->mutex);
  SNUG_TRY(states.allocate());
  SNUG_TRY(bind());
  arena->getTransfer().discard();
  for (size_t state = 0; state < program.states.size(); ++state)
    SNUG_TRY(states.reset(arena->getTransfer(), state));
  // The arena may have grown, and their next calls should not pay for that.
  for (Instance *tenant : arena->tenants)
    SNUG_TRY(tenant->bind());
  arena->tenants.push_back(this);
  return {};
}

Status Instance::bind() {
  if (boundGeneration != 0 && boundGeneration == arena->getGeneration())
    return {};
  recordedEntries.clear();
  SNUG_TRY(arena->reserve(program));
  EntryResources resources{loaded.get(), arena->getMap(program),
                           &arena->getTransfer(), states.getBlocks(), &spills};
  for (const format::Entry &entry : program.entries) {
    SNUG_TRY_LET(recorded, RecordedEntry::record(entry, resources, options));
    recordedEntries.push_back(std::move(recorded));
  }
  boundGeneration = arena->getGeneration();
  return {};
}

Instance::Turn Instance::takeTurn() {
  std::unique_lock lock(arena->mutex, std::try_to_lock);
  if (!lock)
    return Error{"another thread is using this instance's arena",
                 ErrorKind::Busy};
  SNUG_TRY(arena->getDevice()->context.checkNotLost());
  // These two have work to do only after an earlier failure.
  SNUG_TRY(bind());
  arena->getTransfer().discard();
  return lock;
}

Result<Shape> Instance::findShape(TensorId id,
                                  const format::Tensor &tensor) const {
  if (tensor.sizes.empty())
    return toShape(tensor.shape);
  if (id.role != Role::Input)
    SNUG_TRY(checkReadable(id));
  return sizes[id.entry].getShape(id, tensor);
}

Result<Shape> Instance::findShapeOfSize(TensorId id,
                                        const format::Tensor &tensor,
                                        uint64_t sizeBytes) const {
  SNUG_TRY_LET(shape, findShape(id, tensor));
  uint64_t tensorBytes =
      format::countElements(shape.get()) * format::getElementBytes(tensor.type);
  if (sizeBytes == tensorBytes)
    return shape;
  return Error{
      describeTensor(program, id) + " has " + std::to_string(tensorBytes) +
      " bytes, not " + std::to_string(sizeBytes) +
      (tensor.sizes.empty()
           ? ""
           : "; its shape is now " + format::describeShape(shape.get()))};
}

/// Ends all results, and the inputs of any other entry point.
Status Instance::occupy(uint32_t entry) {
  reachedCommand.reset();
  if (occupies(entry))
    return {};
  arena->occupant = this;
  currentEntry = entry;
  isInputSet.assign(isInputSet.size(), false);
  if (!options.poison)
    return {};
  for (const Buffer &segment : arena->getMap(program).segments)
    SNUG_TRY(arena->getTransfer().fill(
        segment, 0, roundUp(segment.getSizeBytes(), sizeof(poisonWord)),
        poisonWord));
  return {};
}

Status Instance::checkInputs(uint32_t entry) const {
  const std::vector<format::Tensor> &inputs = program.entries[entry].inputs;
  for (uint32_t input = 0; input < inputs.size(); ++input)
    if (!occupies(entry) || !isInputSet[input])
      return Error{
          describeTensor(program, {Role::Input, entry, input}) +
              " is not set; " +
              (inputs[input].donated
                   ? "it is donated, so each call needs it anew"
                   : "an input lasts only until another entry point is used"),
          ErrorKind::NotAvailable};
  return {};
}

Status Instance::checkReadable(TensorId id) const {
  if (id.role == Role::State)
    return states.checkWhole(id.index);
  if (id.role == Role::Input)
    return Error{describeTensor(program, id) + " can only be written"};
  auto refuse = [&](const std::string &cause) {
    return Error{describeTensor(program, id) + " is not available; " + cause,
                 ErrorKind::NotAvailable};
  };
  if (!occupies(id.entry) || !reachedCommand)
    return refuse("it lasts only from its call to the next input or call");
  const format::Entry &entry = program.entries[id.entry];
  if (*reachedCommand == entry.commands.size() ||
      (id.role == Role::Exposed &&
       *findStopPoint(entry, entry.exposed[id.index].name) <= *reachedCommand))
    return {};
  return refuse(
      "the call stopped at '" +
      std::get<format::StopPoint>(entry.commands[*reachedCommand]).name + "'");
}

Address Instance::locate(TensorId id, const format::Tensor &tensor) const {
  // An empty tensor's offset may be anywhere.
  uint64_t offsetBytes =
      format::getTensorBytes(tensor) == 0 ? 0 : tensor.offsetBytes;
  if (id.role == Role::State)
    return {states.getBlock(id.index), offsetBytes};
  return arena->getMap(program).locate(offsetBytes);
}

Status Instance::setShape(TensorId id, std::span<const uint64_t> shape) {
  SNUG_TRY(getTensor(program, id));
  if (id.role != Role::Input)
    return Error{"the shape of " + describeTensor(program, id) +
                 " can only be read"};
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  SNUG_TRY_LET(hasChanged, sizes[id.entry].setInputShape(id.index, shape));
  if (hasChanged && occupies(id.entry))
    isInputSet[id.index] = false;
  return {};
}

Status Instance::getShape(TensorId id, std::span<uint64_t> shape) {
  SNUG_TRY_LET(named, getTensor(program, id));
  if (shape.size() != named.tensor->shape.size())
    return Error{describeTensor(program, id) + " has rank " +
                 std::to_string(named.tensor->shape.size()) + ", not " +
                 std::to_string(shape.size())};
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  SNUG_TRY_LET(found, findShape(id, *named.tensor));
  std::ranges::copy(found.get(), shape.begin());
  return {};
}

Status Instance::write(TensorId id, std::span<const std::byte> bytes) {
  SNUG_TRY_LET(named, getTensor(program, id));
  const format::Tensor &tensor = *named.tensor;
  if (id.role != Role::Input && id.role != Role::State)
    return Error{describeTensor(program, id) + " can only be read"};
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  SNUG_TRY_LET(shape, findShapeOfSize(id, tensor, bytes.size()));
  if (Status valid = checkElements(tensor, bytes); !valid.ok())
    return valid.error().within(describeTensor(program, id));
  Transfer &transfer = arena->getTransfer();
  if (id.role == Role::State)
    return states.write(transfer, id.index, bytes);
  SNUG_TRY(occupy(id.entry));
  isInputSet[id.index] = false;
  SNUG_TRY(writePart(transfer, {locate(id, tensor), tensor, shape.get()}, bytes,
                     options.poison));
  SNUG_TRY(transfer.flush());
  isInputSet[id.index] = true;
  return {};
}

Status Instance::call(uint32_t entry, std::optional<std::string_view> until) {
  SNUG_TRY_LET(called, getEntry(program, entry));
  size_t lastCommand = called->commands.size();
  if (until) {
    SNUG_TRY_LET(position, findStopPoint(*called, *until));
    const auto &stop = std::get<format::StopPoint>(called->commands[position]);
    if (stop.followsStateWrite)
      return Error{
          "'" + called->name + "' cannot stop at '" + stop.name +
          "', because it writes state before that; use snug-compile --until=" +
          stop.name};
    lastCommand = position;
  }
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  isCancelled = false;
  SNUG_TRY(checkInputs(entry));
  SNUG_TRY(states.checkAllWhole());
  SNUG_TRY(sizes[entry].evaluate());
  SNUG_TRY(occupy(entry));

  arena->occupant = nullptr;
  SNUG_TRY(sizes[entry].send(arena->getMap(program), arena->getTransfer()));
  states.setAllWhole(false);
  SNUG_TRY(recordedEntries[entry].run(lastCommand, isCancelled));
  // Afterwards, so that a write during the call shows too.
  SNUG_TRY(loaded->checkStreamedFile());
  SNUG_TRY(sizes[entry].fetch(arena->getMap(program), arena->getTransfer(),
                              lastCommand));
  // State that was computed from a clamped size is wrong.
  Status fits = sizes[entry].evaluateData();
  states.setAllWhole(fits.ok() || until);
  arena->occupant = this;
  for (size_t input = 0; input < called->inputs.size(); ++input)
    isInputSet[input] = !called->inputs[input].donated;
  SNUG_TRY(fits);
  reachedCommand = lastCommand;
  return {};
}

Status Instance::read(TensorId id, std::span<std::byte> bytes) {
  SNUG_TRY_LET(named, getTensor(program, id));
  const format::Tensor &tensor = *named.tensor;
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  SNUG_TRY_LET(shape, findShapeOfSize(id, tensor, bytes.size()));
  SNUG_TRY(checkReadable(id));
  if (id.role == Role::State)
    return states.read(arena->getTransfer(), id.index, bytes);
  return readPart(arena->getTransfer(),
                  {locate(id, tensor), tensor, shape.get()}, bytes);
}

Result<View> Instance::getView(TensorId id) {
  SNUG_TRY_LET(named, getTensor(program, id));
  if (id.role == Role::State && program.states[id.index].decoded)
    return Error{describeTensor(program, id) +
                 " is compressed, so it has no view; read or write it"};
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  if (id.role == Role::Input) {
    SNUG_TRY(occupy(id.entry));
    isInputSet[id.index] = true;
  } else {
    SNUG_TRY(checkReadable(id));
  }
  auto [buffer, offsetBytes] = locate(id, *named.tensor);
  return View{buffer.get(), offsetBytes, format::getTensorBytes(*named.tensor),
              buffer.getMapping() ? buffer.getMapping() + offsetBytes
                                  : nullptr};
}

Result<Timing> Instance::getTiming(uint32_t entry, uint64_t index) {
  SNUG_TRY_LET(timed, getEntry(program, entry));
  if (!options.profile)
    return Error{"the instance was created without the option 'profile'"};
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  const std::vector<Timing> &timings =
      recordedEntries[entry].getProfile()->getTimings();
  if (index >= timings.size())
    return Error{"'" + timed->name + "' has " + std::to_string(timings.size()) +
                 " timings, and so no timing " + std::to_string(index)};
  return timings[index];
}

Status Instance::resetState(std::optional<std::string_view> name) {
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  if (name) {
    SNUG_TRY_LET(state, findState(program, *name));
    return states.reset(arena->getTransfer(), state);
  }
  // A failure must not leave old and new values side by side.
  states.setAllWhole(false);
  for (size_t state = 0; state < program.states.size(); ++state)
    SNUG_TRY(states.reset(arena->getTransfer(), state));
  return {};
}

Status Instance::saveState(const std::string &path) {
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  return states.save(arena->getTransfer(), path);
}

Status Instance::loadState(const std::string &path) {
  Turn turn = takeTurn();
  SNUG_TRY(turn);
  return states.load(arena->getTransfer(), path);
}

} // namespace snug::runtime
