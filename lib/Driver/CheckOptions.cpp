//===- CheckOptions.cpp - Refuse bad options before any work --------------===//

#include "CheckOptions.h"

#include "snug/Support/AtomicFile.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Safetensors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace snug;

bool snug::isHtml(StringRef path) {
  return path.ends_with_insensitive(".html");
}

static Status
checkMetadata(const std::map<std::string, std::string> &metadata) {
  constexpr size_t maxMetadataBytes = 16 << 20;
  size_t sizeBytes = 0;
  for (const auto &[key, value] : metadata) {
    if (key.empty())
      return Error{"a key of metadata is empty"};
    for (StringRef text : {StringRef(key), StringRef(value)})
      if (!llvm::json::isUTF8(text) || text.contains('\0'))
        return Error{"the metadata '" + llvm::json::fixUTF8(key) +
                     "' is not UTF-8 text"};
    sizeBytes += key.size() + value.size();
  }
  if (sizeBytes > maxMetadataBytes)
    return Error{"the metadata has " + std::to_string(sizeBytes) +
                 " bytes, and the limit is " +
                 std::to_string(maxMetadataBytes)};
  return {};
}

Status snug::checkOptions(const CompileOptions &options) {
  SNUG_TRY(checkMetadata(options.metadata));
  if (options.inputPaths.empty())
    return Error{"there is no input"};
  for (const std::string &request : options.shapes)
    if (!StringRef(request).contains(':'))
      return Error{"shapes start with a function, as in main:1x128,1x128; '" +
                   request + "' has none"};
  for (const std::string &path : options.reportPaths)
    if (!StringRef(path).ends_with_insensitive(".json") && !isHtml(path))
      return Error{"the name of report " + path +
                   " must end in .json or .html"};
  std::vector<std::string> outputs = options.reportPaths;
  for (const std::string &path :
       {options.outputPath, options.candidatesPath, options.tuningPath}) {
    if (path.empty())
      continue;
    auto resolve = [](const std::string &name) {
      std::error_code ignored;
      return std::filesystem::weakly_canonical(
          std::filesystem::absolute(toPath(name), ignored), ignored);
    };
    for (const std::string &other : outputs)
      if (!resolve(path).empty() && resolve(path) == resolve(other))
        return Error{"the file " + path + " is named by two flags"};
    outputs.push_back(path);
  }
  std::vector<std::string> inputs = options.inputPaths;
  llvm::append_range(inputs, options.weightPaths);
  inputs.push_back(options.basePath);
  // A pipe can be read only once, and binding the weights reports any fault.
  format::Safetensors weights;
  for (const std::string &path : options.weightPaths)
    if (llvm::sys::fs::is_regular_file(path) ||
        llvm::sys::fs::is_directory(path))
      (void)weights.add(path);
  llvm::append_range(inputs, weights.getPaths());
  return checkSparesInputs(outputs, inputs);
}
