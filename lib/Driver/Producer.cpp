//===- Producer.cpp - What a file says of its making ----------------------===//

#include "Producer.h"

#include "snug/Tuning/TuningFile.h"
#include "llvm/Support/FormatVariadic.h"

using namespace snug;

format::Producer snug::describeProducer(const CompileOptions &options) {
  std::vector<std::string> flags;
  auto add = [&](llvm::StringRef flag, llvm::ArrayRef<std::string> values) {
    for (const std::string &value : values)
      if (!value.empty())
        flags.push_back(llvm::formatv("--{0}={1}", flag, value));
  };
  add("target", options.target.name);
  add("planner", options.planner);
  add("shapes", options.shapes);
  add("bounds", options.bounds);
  for (const TiedState &state : options.states)
    add("state",
        llvm::formatv("{0}:{1}:{2}", state.name, state.argument, state.result)
            .str());
  add("freeze", options.frozenStates);
  add("memory-budget", options.memoryBudget);
  if (options.lookahead >= 0)
    add("lookahead", std::to_string(options.lookahead));
  if (options.spill)
    flags.emplace_back("--spill");
  add("compress-weights", options.weightFormat);
  add("compress-state", options.stateFormat);
  add("until", options.until);
  if (options.donateInputs)
    flags.emplace_back("--donate-inputs");
  return {tuning::getVersion(), flags};
}
