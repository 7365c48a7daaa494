//===- Locations.cpp - Locations as reports and files give them -----------===//

#include "snug/Analysis/EntryPlan.h"

#include "mlir/IR/Location.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

/// A front end writes a file as `layers.0 in /a/model.py`, or with the name of
/// an ONNX node, whose slashes are no folders.
static std::string dropFolders(StringRef file) {
  size_t joint = file.starts_with('/') ? StringRef::npos : file.find(" in ");
  size_t start = joint == StringRef::npos ? 0 : joint + 4;
  StringRef path = file.substr(start);
  return (file.take_front(start) + path.substr(path.rfind('/') + 1)).str();
}

static std::string formatPlace(Location location, bool keepsFolders) {
  auto place = location->findInstanceOf<FileLineColRange>();
  if (!place)
    return "unknown";
  StringRef written = place.getFilename().getValue();
  std::string file = keepsFolders ? written.str() : dropFolders(written);
  if (place.getStartLine() == 0)
    return file;
  return llvm::formatv("{0}:{1}:{2}", file, place.getStartLine(),
                       place.getStartColumn());
}

std::string snug::formatLocation(Location location) {
  return formatPlace(location, /*keepsFolders=*/true);
}

std::string snug::formatPortableLocation(Location location) {
  return formatPlace(location, /*keepsFolders=*/false);
}
