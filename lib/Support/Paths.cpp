//===- Paths.cpp - Keep a tool from destroying its inputs -----------------===//

#include "snug/Support/Paths.h"

snug::Status snug::checkSparesInputs(const std::vector<std::string> &outputs,
                                     const std::vector<std::string> &inputs) {
  std::error_code ignored;
  for (const std::string &input : inputs)
    for (const std::string &output : outputs)
      if (std::filesystem::is_regular_file(toPath(input), ignored) &&
          std::filesystem::equivalent(toPath(input), toPath(output), ignored))
        return Error{"the output " + output + " would overwrite an input"};
  return {};
}
