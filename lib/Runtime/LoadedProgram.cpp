//===- LoadedProgram.cpp - Constants and kernels on a device --------------===//

#include "snug/Runtime/LoadedProgram.h"

#include "Limits.h"
#include "LoadBlocks.h"
#include "SharedResources.h"
#include "snug/Format/Try.h"

namespace snug::runtime {

Result<LoadedProgram> LoadedProgram::load(const Device &device,
                                          format::Reader file) {
  Context &context = *device.context;
  SNUG_TRY(checkRequirements(file.getProgram(), context.getTarget()));
  for (const format::Constant &constant : file.getProgram().constants)
    if (constant.isExternal)
      return Error{"constant '" + constant.name + "' is not on the device"};
  SNUG_TRY_LET(constants,
               loadBlocks(context, file, format::BlockKind::Constants));
  std::vector<Pipeline> pipelines;
  for (const format::Kernel &kernel : file.getProgram().kernels) {
    SNUG_TRY_LET(pipeline, Pipeline::create(context, kernel));
    pipelines.push_back(std::move(pipeline));
  }
  return LoadedProgram(std::make_shared<const SharedResources>(
      SharedResources{device.context, std::move(file), std::move(constants),
                      std::move(pipelines)}));
}

const format::Program &LoadedProgram::getProgram() const {
  return resources->file.getProgram();
}

} // namespace snug::runtime
