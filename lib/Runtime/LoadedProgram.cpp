//===- LoadedProgram.cpp - Constants and kernels on a device --------------===//

#include "LoadedProgram.h"

#include "DispatchCosts.h"
#include "Requirements.h"
#include "SplitDispatch.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>

namespace snug::runtime {
namespace {

/// This share of the free memory is left to the driver and to others.
constexpr uint64_t spareShare = 8;

/// The caller holds the device's `loadMutex`.
Result<ConstantLayout> checkAndLayOut(const Device &device,
                                      const format::Program &program) {
  SNUG_TRY(device.context.checkNotLost());
  SNUG_TRY(checkRequirements(program, device.context.getTarget(),
                             device.context.isBorrowed()));
  return device.constants.layOut(program);
}

/// As `format::getDeviceBytes`, less what is shared.
uint64_t countBytes(const format::Program &program,
                    const ConstantLayout &layout, const Target &target) {
  uint64_t constantBytes = 0;
  for (uint64_t sizeBytes : layout.newBlockBytes)
    constantBytes = addSaturating(
        constantBytes, format::getAllocationBytes(sizeBytes, target));
  uint64_t stagingBytes =
      constantBytes == 0 ? 0
                         : format::getStagingAllocationBytes(
                               format::getLoadStagingBytes(program), target);
  return addSaturating(
      constantBytes,
      std::max(stagingBytes, format::getInstanceBytes(program, target)));
}

} // namespace

Result<uint64_t>
LoadedProgram::countNeededBytes(Device &device,
                                const format::Program &program) {
  std::scoped_lock lock(device.loadMutex);
  SNUG_TRY_LET(layout, checkAndLayOut(device, program));
  return countBytes(program, layout, device.context.getTarget());
}

Result<std::shared_ptr<const LoadedProgram>>
LoadedProgram::load(const std::shared_ptr<Device> &device,
                    const format::Reader &file, Budget budget) {
  std::scoped_lock lock(device->loadMutex);
  SNUG_TRY_LET(layout, checkAndLayOut(*device, file.getProgram()));
  uint64_t neededBytes =
      countBytes(file.getProgram(), layout, device->context.getTarget());
  std::string needs = "the program needs " + std::to_string(neededBytes) +
                      " bytes of device memory";
  if (budget.sizeBytes != 0 && neededBytes > budget.sizeBytes)
    return Error{needs + ", but the budget is " +
                     std::to_string(budget.sizeBytes),
                 ErrorKind::OverBudget};
  if (budget.isFilled && budget.sizeBytes == 0) {
    uint64_t freeBytes = device->context.findFreeBytes();
    budget.sizeBytes =
        std::max(freeBytes - freeBytes / spareShare, neededBytes);
  }

  auto loaded = std::make_shared<LoadedProgram>(device, file.shareProgram());
  // The driver's compiler has freed its memory by the time the constants come.
  SNUG_TRY(loaded->createPipelines());
  Result<std::vector<Place>> places =
      device->constants.load(device->context, file, std::move(layout));
  if (!places.ok())
    return places.error().kind == ErrorKind::OutOfMemory
               ? places.error().within(needs)
               : places.error();
  loaded->places = std::move(*places);
  for (const format::StreamedConstant &constant :
       file.getProgram().streamedConstants) {
    SNUG_TRY(file.check(constant));
    loaded->openFile = file;
  }
  SNUG_TRY(
      loaded->kept.load(device->context, file,
                        budget.isFilled ? budget.sizeBytes - neededBytes : 0));
  SNUG_TRY(loaded->keepInitialValues(file));
  return std::shared_ptr<const LoadedProgram>(std::move(loaded));
}

Status LoadedProgram::createPipelines() {
  const Context &context = device->context;
  DispatchCosts costs(*program);
  std::vector<VkPipelineCreateFlags> flags(program->kernels.size());
  for (const format::Entry &entry : program->entries)
    for (const format::Command &command : entry.commands)
      if (const auto *dispatch = std::get_if<format::Dispatch>(&command))
        if (splitDispatch(*program, *dispatch, costs.get(*dispatch),
                          context.getMaxSubmissionWork())
                .size() > 1)
          flags[dispatch->kernel] = VK_PIPELINE_CREATE_DISPATCH_BASE;
  for (size_t index = 0; index < flags.size(); ++index) {
    SNUG_TRY_LET(pipeline,
                 Pipeline::create(context, program->kernels[index],
                                  device->pipelineCache.get(), flags[index]));
    pipelines.push_back(std::move(pipeline));
  }
  return device->pipelineCache.save(context);
}

Status LoadedProgram::keepInitialValues(const format::Reader &file) {
  for (const format::State &state : program->states) {
    const format::Constant *constant = findInitialValue(state);
    if (constant && (openFile || file.isOnDisk())) {
      openFile = file;
    } else if (constant) {
      std::vector<std::byte> &copy = copiedValues[constant];
      copy.resize(constant->stored.sizeBytes);
      SNUG_TRY(
          file.readConstant(*constant, [&](uint64_t offsetBytes,
                                           std::span<const std::byte> piece) {
            std::ranges::copy(piece, &copy[offsetBytes]);
            return Status();
          }));
    }
  }
  return {};
}

VkDescriptorBufferInfo LoadedProgram::locate(const format::Range &range) const {
  const format::Constant *constant =
      constants.find(range.block, range.offsetBytes);
  const Place &place = places[constant - program->constants.data()];
  uint64_t offsetBytes =
      place.offsetBytes + range.offsetBytes - constant->offsetBytes;
  // Another program may have put less padding after the constant.
  return {place.block->get(), offsetBytes,
          std::min(range.sizeBytes, place.block->getSizeBytes() - offsetBytes)};
}

const format::Constant *
LoadedProgram::findInitialValue(const format::State &state) const {
  if (format::getTensorBytes(state.tensor) == 0)
    return nullptr;
  return constants.find(state.block, state.tensor.offsetBytes);
}

Status LoadedProgram::readInitialValue(
    const format::Constant &constant,
    const format::Reader::PieceConsumer &consume) const {
  return openFile ? openFile->readConstant(constant, consume)
                  : consume(0, copiedValues.at(&constant));
}

} // namespace snug::runtime
