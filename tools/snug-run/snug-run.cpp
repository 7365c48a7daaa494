//===- snug-run.cpp - Run a .snug file ------------------------------------===//

#include "Call.h"
#include "Handles.h"
#include "Info.h"
#include "KernelStatistics.h"
#include "Options.h"
#include "ValidationLog.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"

#include <csignal>
#include <iostream>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace snug::run {
namespace {

Result<std::vector<Call>> prepareCalls(const snug_file *file,
                                       const Options &options) {
  std::vector<Call> calls;
  for (const CallOptions &callOptions : options.calls) {
    SNUG_TRY_LET(call, Call::prepare(file, callOptions,
                                     calls.empty() ? nullptr : &calls.back()));
    calls.push_back(std::move(call));
  }
  return calls;
}

Result<Handle<snug_device>> openDevice(const Options &options,
                                       ValidationLog &log) {
  snug_device_options deviceOptions{.struct_size = sizeof(deviceOptions),
                                    .selector = options.device.c_str(),
                                    .pipeline_cache_path =
                                        options.pipelineCache.c_str(),
                                    .user_data = &log,
                                    .check_bounds = options.checkBounds};
  if (options.validate || options.checkBounds)
    deviceOptions.on_validation_message = [](void *log, const char *message) {
      static_cast<ValidationLog *>(log)->add(message);
    };
  SNUG_TRY_LET(device, make<snug_device>(snug_device_create, &deviceOptions));
  SNUG_TRY_LET(info,
               query<snug_device_info>(snug_device_get_info, device.get()));
  if (options.describe)
    std::cout << info.description;
  return std::move(device);
}

/// Lavapipe keeps a kernel's code in blocks of 32 KiB that stay mostly empty.
/// Where each is mapped by itself, only the pages in use are resident. That
/// would slow kernels with barriers, for which it allocates in each workgroup,
/// so it is only for programs that were made for lavapipe.
Status spareDriverMemory([[maybe_unused]] const snug_file *file) {
#ifdef __GLIBC__
  SNUG_TRY_LET(info, query<snug_file_info>(snug_file_get_info, file));
  if (info.needs_addresses) {
    mallopt(M_MMAP_THRESHOLD, 16 << 10);
    mallopt(M_ARENA_MAX, 1);
  }
#endif
  return {};
}

/// The bases go on return, but for the constants that the program uses.
Result<Handle<snug_program>> loadProgram(snug_device *device,
                                         Handle<snug_file> file,
                                         const Options &options) {
  std::vector<Handle<snug_program>> bases;
  for (const std::string &path : options.bases) {
    SNUG_TRY_LET(baseFile, make<snug_file>(snug_file_open, path.c_str()));
    SNUG_TRY_LET(base, make<snug_program>(snug_program_load, device,
                                          baseFile.get(), nullptr));
    bases.push_back(std::move(base));
  }
  snug_load_options load{.struct_size = sizeof(load),
                         .budget_bytes = options.budgetBytes.value_or(0),
                         .fill_budget = options.budgetBytes.has_value()};
  return make<snug_program>(snug_program_load, device, file.get(), &load);
}

Status reportKernels(const std::string &path, const Options &options,
                     ValidationLog &log) {
  std::function<void(const char *)> onMessage;
  if (options.validate)
    onMessage = [&](const char *message) { log.add(message); };
  SNUG_TRY_LET(statistics,
               runtime::gatherStatistics(path, options.device, onMessage));
  printStatistics(statistics, options.kernelStats == "json", std::cout);
  warnOfSpills(statistics, std::cerr);
  return {};
}

Status runOnDevice(const Options &options, ValidationLog &log) {
  if (!options.program) {
    SNUG_TRY(openDevice(options, log));
    return {};
  }
  if (!options.kernelStats.empty())
    return reportKernels(*options.program, options, log);
  // Mistakes on the command line show before the slow work starts.
  SNUG_TRY_LET(file, make<snug_file>(snug_file_open, options.program->c_str()));
  SNUG_TRY_LET(calls, prepareCalls(file.get(), options));
  SNUG_TRY(spareDriverMemory(file.get()));
  SNUG_TRY_LET(device, openDevice(options, log));
  SNUG_TRY_LET(program, loadProgram(device.get(), std::move(file), options));
  snug_instance_options instanceOptions{.struct_size = sizeof(instanceOptions),
                                        .poison = options.poison,
                                        .profile = options.profile,
                                        .spill_folder =
                                            options.spillFolder.c_str()};
  SNUG_TRY_LET(instance, make<snug_instance>(snug_instance_create,
                                             program.get(), &instanceOptions));
  if (options.loadState)
    SNUG_TRY(check(
        snug_instance_load_state(instance.get(), options.loadState->c_str())));
  // Invalid commands could crash the driver.
  SNUG_TRY(log.check());
  for (const Call &call : calls) {
    SNUG_TRY(call.run(instance.get(), options.profile, std::cout));
    SNUG_TRY(log.check());
    SNUG_TRY(call.deliver(instance.get(), std::cout));
  }
  if (options.saveState)
    SNUG_TRY(check(
        snug_instance_save_state(instance.get(), options.saveState->c_str())));
  SNUG_TRY_LET(info,
               query<snug_device_info>(snug_device_get_info, device.get()));
  if (options.stats)
    std::cout << "allocated_bytes: " << info.peak_bytes << "\n";
  return {};
}

Status runTool(int argc, char **argv) {
  SNUG_TRY_LET(options, parseOptions(argc, argv));
  if (options.help) {
    std::cout << *options.help;
  } else if (!options.info.empty()) {
    SNUG_TRY_LET(file,
                 make<snug_file>(snug_file_open, options.program->c_str()));
    SNUG_TRY_LET(text, describeFile(file.get(), options.info == "json"));
    std::cout << text;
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
#ifdef SIGXFSZ
  // A limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  snug::Status status;
  try {
    status = snug::run::runTool(argc, argv);
  } catch (const std::bad_alloc &) {
    status = snug::Error{"out of host memory"};
  }
  if (status.ok())
    return 0;
  std::cerr << "snug-run: error: "
            << snug::escapeControls(status.error().message, "\n") << "\n";
  return 1;
}
