//===- MappedBytes.cpp - Constants that stay in mapped files --------------===//
// Dropping a page of the heap would zero it, so only known files are released.
// Their list hangs on the builtin dialect, as the resources themselves do.
//===----------------------------------------------------------------------===//

#include "snug/Dialect/MappedBytes.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectInterface.h"

using namespace mlir;
using namespace snug;

namespace {
struct Mappings : DialectInterface::Base<Mappings> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Mappings)
  explicit Mappings(Dialect *dialect) : Base(dialect) {}

  SmallVector<std::shared_ptr<const MappedFile>> files;
};
} // namespace

void snug::registerMapping(MLIRContext *context,
                           std::shared_ptr<const MappedFile> file) {
  auto *builtin = context->getLoadedDialect<BuiltinDialect>();
  auto *mappings = builtin->getRegisteredInterface<Mappings>();
  if (!mappings)
    mappings = &builtin->addInterface<Mappings>();
  if (!llvm::is_contained(mappings->files, file))
    mappings->files.push_back(std::move(file));
}

void snug::releasePages(MLIRContext *context, ArrayRef<char> bytes) {
  auto *mappings = context->getLoadedDialect<BuiltinDialect>()
                       ->getRegisteredInterface<Mappings>();
  if (!mappings)
    return;
  // A fault also maps pages past the end, which may never be read and released.
  constexpr size_t faultReachBytes = 2 << 20;
  for (const auto &file : mappings->files) {
    std::span<const std::byte> whole = file->getBytes();
    uintptr_t offsetBytes = reinterpret_cast<uintptr_t>(bytes.data()) -
                            reinterpret_cast<uintptr_t>(whole.data());
    if (offsetBytes < whole.size())
      file->release(
          whole.subspan(offsetBytes, std::min(bytes.size() + faultReachBytes,
                                              whole.size() - offsetBytes)));
  }
}

AsmResourceBlob snug::createMappedBlob(std::span<const std::byte> bytes) {
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      {reinterpret_cast<const char *>(bytes.data()), bytes.size()},
      llvm::MinAlign(reinterpret_cast<uintptr_t>(bytes.data()),
                     sizeof(uint64_t)));
}
