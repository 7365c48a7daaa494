//===- MappedBytesTest.cpp - Releasing pages harms no bytes ---------------===//

#include "snug/Dialect/MappedBytes.h"

#include "../Format/Testing.h"

using namespace snug;
using namespace snug::test;

namespace {

TEST(MappedBytes, TheContextKeepsItsFilesAndLeavesTheHeapAlone) {
  const std::string expected(1 << 20, 'x');
  Scratch scratch;
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto file = std::make_shared<const MappedFile>(
      require(MappedFile::open(scratch.write("bytes", expected))));
  mlir::AsmResourceBlob blob = createMappedBlob(file->getBytes());
  registerMapping(&context, std::move(file));

  std::vector<char> heap(expected.begin(), expected.end());
  for (llvm::ArrayRef<char> bytes : {blob.getData(), llvm::ArrayRef(heap)}) {
    releasePages(&context, bytes);
    EXPECT_TRUE(std::string_view(bytes.data(), bytes.size()) == expected);
  }
}

} // namespace
