//===- Options.h - The command line of snug-run -----------------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_OPTIONS_H
#define SNUG_TOOLS_RUN_OPTIONS_H

#include "snug/Support/Result.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace snug::run {

struct Read {
  std::string name;
  std::string path;
};

struct CallOptions {
  /// Unset for the only entry point, or `main`.
  std::optional<std::string> entry;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> expects;
  std::vector<Read> reads;
  std::optional<std::string> until;
  double tolerance = 2e-4;
  std::optional<uint32_t> repeat;
};

struct Options {
  /// If set, it is all that was asked for.
  std::optional<std::string> help;
  /// Unset only with `describe`.
  std::optional<std::string> program;
  std::vector<CallOptions> calls;
  std::vector<std::string> bases;
  std::optional<std::string> loadState;
  std::optional<std::string> saveState;
  std::string device;
  std::string pipelineCache;
  std::string spillFolder;
  /// 0 for what the device reports as free.
  std::optional<uint64_t> budgetBytes;
  /// `text` or `json`, if the file is only to be described.
  std::string info;
  /// Likewise, if its kernels are only to be built.
  std::string kernelStats;
  bool checkBounds = false;
  bool describe = false;
  bool poison = false;
  bool profile = false;
  bool stats = false;
  bool validate = false;
};

Result<Options> parseOptions(int argc, char **argv);

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_OPTIONS_H
