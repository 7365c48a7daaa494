//===- Tuner.cpp - Time candidates on a device ----------------------------===//
// For each kernel, every candidate runs once against the default's values, and
// is then timed roughly. Only the best few race the default. Weakness: a kernel
// that runs over and over finds its operands in the caches, as it may not in
// its program.
//===----------------------------------------------------------------------===//

#include "snug/Tuning/Tuner.h"

#include "Trial.h"
#include "snug/Support/AtomicFile.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace snug::tuning {
namespace {

/// A sample this long hides the cost of a submission, and a clock's ticks.
constexpr double sampleSeconds = 0.004;
constexpr uint32_t maxRepeats = 1024;
constexpr size_t maxFinalists = 3;
/// One sample that is so many times the best ends a candidate's chances.
constexpr double hopelessRatio = 2;

struct Bench {
  std::shared_ptr<snug_device> device;
  std::string name;
  bool isCpu = false;
};

Result<Bench> openBench(const std::string &selector) {
  snug_device_options options{.struct_size = sizeof(options),
                              .selector = selector.c_str()};
  SNUG_TRY_LET(device, own(snug_device_destroy, snug_device_create, &options));
  snug_device_info info{.struct_size = sizeof(info)};
  SNUG_TRY(check(snug_device_get_info(device.get(), &info)));
  SNUG_TRY_LET(target, parseTarget(std::as_bytes(
                           std::span(std::string_view(info.description)))));
  return Bench{device, target.name, target.tiling == Tiling::Cpu};
}

/// Whether the device can go on with other candidates.
bool isLocal(const Error &error) {
  return error.kind == ErrorKind::OutOfMemory ||
         error.kind == ErrorKind::Driver;
}

/// Among the candidates of one kernel.
class Contest {
public:
  Contest(const Bench &bench, const TunableKernel &kernel)
      : bench(bench), kernel(kernel) {}

  Status enterDefault(const format::Program &program) {
    SNUG_TRY_LET(
        shared, own(snug_arena_destroy, snug_arena_create, bench.device.get()));
    arena = shared;
    while (true) {
      SNUG_TRY_LET(trial, load(program));
      SNUG_TRY(bindings.empty() ? chooseContents(trial, program.entries.front())
                                : warmUp(trial));
      SNUG_TRY_LET(seconds, timeRoughly(trial, INFINITY));
      if (seconds >= sampleSeconds / 2 || repeats == maxRepeats) {
        runners.push_back({0, seconds, trial});
        return {};
      }
      repeats = static_cast<uint32_t>(std::min<double>(
          std::ceil(repeats * sampleSeconds / seconds), maxRepeats));
    }
  }

  /// Whether the default gave any value that could show a fault.
  bool canCheck() const { return tellingCount != 0; }

  /// False if it gives other values than the default.
  Result<bool> enter(size_t config, const format::Program &program) {
    SNUG_TRY_LET(trial, load(program));
    SNUG_TRY_LET(actual, trial.compute(bindings));
    for (size_t index = 0; index < actual.size(); ++index)
      if (!agree(actual[index], expected[index],
                 program.entries.front().results[index].type))
        return false;
    double hopelessSeconds =
        hopelessRatio *
        std::ranges::min_element(runners, {}, &Runner::seconds)->seconds;
    SNUG_TRY_LET(seconds, timeRoughly(trial, hopelessSeconds));
    if (seconds < hopelessSeconds)
      runners.push_back({config, seconds, trial});
    std::ranges::stable_sort(runners.begin() + 1, runners.end(), {},
                             &Runner::seconds);
    if (runners.size() > 1 + maxFinalists)
      runners.pop_back();
    return true;
  }

  Result<Choice> decide() {
    // A faulty candidate may have spoilt them.
    SNUG_TRY(runners.front().trial.write(bindings));
    SNUG_TRY_LET(winner, race(runners.size(), [&](size_t runner) {
                   return runners[runner].trial.measure(bench.isCpu);
                 }));
    return Choice{kernel.configs[runners[winner.runner].config], kernel.name,
                  winner.speedup};
  }

private:
  struct Runner {
    size_t config;
    double seconds;
    Trial trial;
  };

  Result<Trial> load(const format::Program &program) const {
    return Trial::load(bench.device.get(), arena.get(), program, repeats);
  }

  Status warmUp(Trial &trial) const {
    SNUG_TRY(trial.compute(bindings));
    return {};
  }

  Status chooseContents(Trial &trial, const format::Entry &entry) {
    for (Signs signs : {Signs::Mixed, Signs::Positive}) {
      std::vector<Bytes> contents(entry.inputs.size());
      for (size_t index = 0; index < contents.size(); ++index)
        contents[index] =
            fillBinding(entry.inputs[index], kernel.fills[index], signs, index);
      SNUG_TRY_LET(results, trial.compute(contents));
      uint64_t count = 0, total = 0;
      for (const format::Array &result : results) {
        count += countTelling(result);
        total += result.size();
      }
      if (bindings.empty() || count > tellingCount + tellingCount / 16) {
        bindings = std::move(contents);
        expected = std::move(results);
        tellingCount = count;
      }
      if (count >= total - total / 16)
        break;
    }
    return trial.write(bindings);
  }

  Result<double> timeRoughly(Trial &trial, double hopelessSeconds) const {
    SNUG_TRY_LET(first, trial.measure(bench.isCpu));
    if (first.seconds >= hopelessSeconds && first.seconds > 8 * sampleSeconds)
      return first.seconds;
    SNUG_TRY_LET(second, trial.measure(bench.isCpu));
    return std::min(first.seconds, second.seconds);
  }

  const Bench &bench;
  const TunableKernel &kernel;
  std::shared_ptr<snug_arena> arena;
  std::vector<Bytes> bindings;
  std::vector<format::Array> expected;
  uint64_t tellingCount = 0;
  uint32_t repeats = 1;
  /// The default, and then the best others so far.
  std::vector<Runner> runners;
};

class Tuner {
public:
  Tuner(const Candidates &candidates, const TunerOptions &options, Bench bench)
      : candidates(candidates), options(options), bench(std::move(bench)),
        tuning{candidates.version, this->bench.name, candidates.target} {}

  Result<Tuning> run() {
    SNUG_TRY(openFile());
    for (size_t kernel = 0; kernel < candidates.kernels.size(); ++kernel)
      if (!tuning.choices.contains(candidates.kernels[kernel].key))
        pending.push_back(kernel);
    for (; doneCount < pending.size() && hasTime(); ++doneCount) {
      const TunableKernel &kernel = candidates.kernels[pending[doneCount]];
      Status tuned = tuneKernel(pending[doneCount]);
      if (!tuned.ok() && !isLocal(tuned.error()))
        return tuned.error().within("cannot time " + kernel.name);
      if (!tuned.ok())
        options.warn(kernel.name + " is not tuned: " + tuned.error().message);
      if (isRegularFile)
        SNUG_TRY(save());
    }
    if (!isRegularFile || (doneCount == 0 && !isUpToDate))
      SNUG_TRY(save());
    sumUp();
    return tuning;
  }

private:
  Status openFile() {
    if (options.path.empty())
      return {};
    std::error_code missing;
    std::filesystem::path path = toPath(options.path);
    bool exists = std::filesystem::exists(path, missing);
    isRegularFile = !exists || std::filesystem::is_regular_file(path, missing);
    if (!isRegularFile)
      return {};
    if (exists && !std::filesystem::is_empty(path, missing)) {
      isUpToDate = true;
      SNUG_TRY_LET(
          saved, loadTuning(options.path, tuning, [&](const std::string &text) {
            isUpToDate = false;
            options.warn(text + "; it is replaced");
          }));
      tuning = saved;
    }
    // A path that cannot be written should fail before the wait.
    if (!isUpToDate)
      SNUG_TRY(AtomicFile::create(options.path));
    return {};
  }

  Status save() const {
    return options.path.empty()
               ? Status()
               : writeFileAtomically(options.path, formatTuning(tuning));
  }

  double getSeconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start)
        .count();
  }

  bool hasTime() {
    isCutShort = getSeconds() >= options.limitSeconds;
    return !isCutShort;
  }

  void showProgress(const TunableKernel &kernel, size_t config) const {
    double done =
        double(doneCount) + double(config) / double(kernel.configs.size());
    options.onProgress(std::min(std::max(done / double(pending.size()),
                                         getSeconds() / options.limitSeconds),
                                0.999),
                       "tuning kernel " + std::to_string(doneCount + 1) +
                           " of " + std::to_string(pending.size()));
  }

  Status tuneKernel(size_t position) {
    const TunableKernel &kernel = candidates.kernels[position];
    showProgress(kernel, 0);
    std::optional<format::Program> program = candidates.build(position, 0);
    if (!program)
      return {};
    Contest contest(bench, kernel);
    SNUG_TRY(contest.enterDefault(*program));
    size_t wrongCount = 0;
    for (size_t config = 1;
         config < kernel.configs.size() && contest.canCheck() && hasTime();
         ++config) {
      showProgress(kernel, config);
      if (program = candidates.build(position, config); !program)
        continue;
      Result<bool> agrees = contest.enter(config, *program);
      if (!agrees.ok() && !isLocal(agrees.error()))
        return agrees.error();
      wrongCount += agrees.ok() && !*agrees;
    }
    if (wrongCount != 0)
      options.warn(std::to_string(wrongCount) + " of the candidates for " +
                   kernel.name +
                   " gave other values than its default, and are not used");
    SNUG_TRY_LET(choice, contest.decide());
    // A later run may yet find a better one among the rest.
    if (!isCutShort || choice.config != kernel.configs.front())
      tuning.choices[kernel.key] = choice;
    return {};
  }

  void sumUp() const {
    size_t chosenCount = 0, changedCount = 0;
    for (const TunableKernel &kernel : candidates.kernels) {
      if (auto found = tuning.choices.find(kernel.key);
          found != tuning.choices.end()) {
        ++chosenCount;
        changedCount += found->second.config != kernel.configs.front();
      }
    }
    size_t leftCount = candidates.kernels.size() - chosenCount;
    if (isCutShort && leftCount != 0)
      options.warn("the time limit left " + std::to_string(leftCount) +
                   " kernels untuned; " +
                   (options.path.empty()
                        ? "raise it, or keep the results with --tuning"
                        : "run again to go on with them"));
    options.onProgress(
        1, "tuned " + std::to_string(chosenCount) + " of " +
               std::to_string(candidates.kernels.size()) + " kernels on " +
               bench.name + " in " + std::to_string(std::lround(getSeconds())) +
               " s; " + std::to_string(changedCount) + " beat their defaults");
  }

  const Candidates &candidates;
  const TunerOptions &options;
  Bench bench;
  Tuning tuning;
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
  /// The kernels that have no choice in the file.
  std::vector<size_t> pending;
  size_t doneCount = 0;
  bool isCutShort = false;
  /// Anything else, such as a pipe, is not read, and is written once.
  bool isRegularFile = true;
  /// The file holds what `tuning` started as.
  bool isUpToDate = false;
};

} // namespace

Result<Tuning> tune(const Candidates &candidates, const TunerOptions &options) {
  if (!(options.limitSeconds > 0))
    return Error{"--tune-seconds must be more than 0"};
  SNUG_TRY_LET(bench, openBench(options.device));
  return Tuner(candidates, options, bench).run();
}

} // namespace snug::tuning
