//===- CompileTest.cpp - What only a C++ caller of the compiler has -------===//

#include "snug/Driver/Compile.h"

#include "../Format/Testing.h"

#include <cstring>

using namespace snug;
using namespace snug::test;

namespace {

constexpr std::string_view model = R"(
  func.func @main(%x: tensor<3x2xf32>, %w: tensor<2x3xf32> {snug.weight = "w"})
      -> tensor<3x2xf32> {
    %empty = tensor.empty() : tensor<3x2xf32>
    %t = linalg.transpose ins(%w : tensor<2x3xf32>) outs(%empty : tensor<3x2xf32>)
        permutation = [1, 0]
    %r = arith.addf %x, %t : tensor<3x2xf32>
    return %r : tensor<3x2xf32>
  })";

struct Callbacks : testing::Test {
  bool compiles() {
    llvm::raw_string_ostream stream(errors);
    return compile(options, stream).has_value();
  }

  Scratch scratch;
  CompileOptions options = {.inputPaths = {scratch.write("m.mlir", model)},
                            .outputPath = scratch.path("m.snug")};
  std::string errors;
};

TEST_F(Callbacks, FeedRecipes) {
  options.callbacks["w"] = [](std::span<std::byte> destination) -> Status {
    std::vector<float> values = {1, 2, 3, 4, 5, 6};
    if (destination.size() != asBytes(values).size())
      return Error{"wrong size"};
    std::memcpy(destination.data(), values.data(), destination.size());
    return {};
  };
  ASSERT_TRUE(compiles()) << errors;
  std::vector<float> transposed = {1, 4, 2, 5, 3, 6};
  EXPECT_NE(readFile(options.outputPath)
                .find(reinterpret_cast<const char *>(transposed.data()), 0,
                      asBytes(transposed).size()),
            std::string::npos);
}

TEST_F(Callbacks, FailureNamesTheWeightAndKeepsTheOldFile) {
  scratch.write("m.snug", "old");
  options.callbacks["w"] = [](std::span<std::byte>) -> Status {
    return Error{"the tape broke"};
  };
  EXPECT_FALSE(compiles());
  EXPECT_TRUE(contains(errors, "the tape broke"));
  EXPECT_TRUE(contains(errors, "@w"));
  EXPECT_EQ(readFile(options.outputPath), "old");
  EXPECT_EQ(scratch.countFiles(), 2);
}

TEST_F(Callbacks, AnotherNameDoesNotHelp) {
  options.callbacks["v"] = [](std::span<std::byte>) { return Status(); };
  EXPECT_FALSE(compiles());
  EXPECT_TRUE(contains(errors, "weight \"w\" has no value"));
}

} // namespace
