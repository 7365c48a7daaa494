//===- LoadedProgram.h - Constants and kernels on a device ------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_LOADEDPROGRAM_H
#define SNUG_LIB_RUNTIME_LOADEDPROGRAM_H

#include "Device.h"
#include "KeptConstants.h"
#include "Pipeline.h"
#include "snug/Format/ConstantIndex.h"

namespace snug::runtime {

/// The part of a program that never changes. Its instances keep it loaded.
/// Thread-safe.
class LoadedProgram {
public:
  /// The most that `load` and one instance would add to the device's memory.
  static Result<uint64_t> countNeededBytes(Device &device,
                                           const format::Program &program);

  /// `snug_load_options` explains the fields.
  struct Budget {
    uint64_t sizeBytes = 0;
    bool isFilled = false;
  };

  static Result<std::shared_ptr<const LoadedProgram>>
  load(const std::shared_ptr<Device> &device, const format::Reader &file,
       Budget budget);

  LoadedProgram(std::shared_ptr<Device> device,
                std::shared_ptr<const format::Program> program)
      : device(std::move(device)), program(std::move(program)),
        constants(*this->program) {}

  const std::shared_ptr<Device> &getDevice() const { return device; }
  const format::Program &getProgram() const { return *program; }
  const Pipeline &getPipeline(uint32_t kernel) const {
    return pipelines[kernel];
  }

  const KeptConstants &getKeptConstants() const { return kept; }

  /// Where the device holds `range`, a binding of a constant.
  VkDescriptorBufferInfo locate(const format::Range &range) const;

  /// Null if `state` starts from its `fillBits`.
  const format::Constant *findInitialValue(const format::State &state) const;
  Status readInitialValue(const format::Constant &constant,
                          const format::Reader::PieceConsumer &consume) const;

  /// Fills `bytes` from `offsetBytes` of that streamed constant on.
  Status readStreamed(uint32_t constant, uint64_t offsetBytes,
                      std::span<std::byte> bytes) const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `load` has kept it.
    return openFile->readPart(program->streamedConstants[constant], offsetBytes,
                              bytes);
  }

  /// Fails if calls stream from a file that has changed.
  Status checkStreamedFile() const {
    return program->streamedConstants.empty() ? Status()
                                              : openFile->checkUnchanged();
  }

private:
  Status createPipelines();
  Status keepInitialValues(const format::Reader &file);

  std::shared_ptr<Device> device;
  std::shared_ptr<const format::Program> program;
  format::ConstantIndex constants;
  /// By constant.
  std::vector<Place> places;
  KeptConstants kept;
  /// By kernel.
  std::vector<Pipeline> pipelines;
  /// Streamed constants stay in it. So do initial values, but they are copied
  /// out of memory that nothing else needs.
  std::optional<format::Reader> openFile;
  std::map<const format::Constant *, std::vector<std::byte>> copiedValues;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_LOADEDPROGRAM_H
