//===- snug-run.cpp - Run a .snug file ------------------------------------===//

#include "Call.h"
#include "Options.h"
#include "ValidationLog.h"
#include "snug/Format/Try.h"

#include <iostream>

namespace snug::run {
namespace {

Result<std::vector<Call>> prepareCalls(const format::Program &program,
                                       const Options &options) {
  std::vector<Call> calls;
  for (const CallOptions &callOptions : options.calls) {
    SNUG_TRY_LET(call, Call::prepare(program, callOptions,
                                     calls.empty() ? nullptr : &calls.back()));
    calls.push_back(std::move(call));
  }
  return calls;
}

Result<runtime::Device> openDevice(const Options &options, ValidationLog &log) {
  runtime::DeviceOptions deviceOptions{.selector = options.device};
  if (options.validate)
    deviceOptions.onValidationMessage = [&log](std::string_view message) {
      log.add(message);
    };
  SNUG_TRY_LET(device, runtime::Device::open(deviceOptions));
  if (options.describe)
    std::cout << describeTarget(device.getTarget());
  return device;
}

Status runOnDevice(const Options &options, ValidationLog &log) {
  if (!options.program) {
    SNUG_TRY(openDevice(options, log));
    return {};
  }
  // Mistakes on the command line show before the slow work starts.
  SNUG_TRY_LET(file, format::Reader::open(*options.program));
  SNUG_TRY_LET(calls, prepareCalls(file.getProgram(), options));
  SNUG_TRY_LET(device, openDevice(options, log));
  SNUG_TRY_LET(program, runtime::LoadedProgram::load(device, std::move(file)));
  SNUG_TRY_LET(instance,
               runtime::Instance::create(program, {.poison = options.poison}));
  // Invalid commands could crash the driver.
  SNUG_TRY(log.check());
  for (const Call &call : calls) {
    SNUG_TRY(call.run(instance, std::cout));
    SNUG_TRY(log.check());
    SNUG_TRY(call.deliverResults(instance, std::cout));
  }
  if (options.stats)
    std::cout << "allocated_bytes: " << device.getPeakAllocatedBytes() << "\n";
  return {};
}

Status runTool(int argc, char **argv) {
  SNUG_TRY_LET(options, parseOptions(argc, argv));
  if (options.help) {
    std::cout << *options.help;
  } else {
    ValidationLog log;
    Status ran = runOnDevice(options, log);
    // The device is gone by now, so this covers its teardown.
    SNUG_TRY(log.check());
    SNUG_TRY(ran);
  }
  if (!std::cout.flush())
    return Error{"cannot write to standard output"};
  return {};
}

} // namespace
} // namespace snug::run

int main(int argc, char **argv) {
  snug::Status status;
  try {
    status = snug::run::runTool(argc, argv);
  } catch (const std::bad_alloc &) {
    status = snug::Error{"out of host memory"};
  }
  if (status.ok())
    return 0;
  std::cerr << "snug-run: error: " << status.error().message << "\n";
  return 1;
}
