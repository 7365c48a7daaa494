//===- CompileTest.cpp - What only a C++ caller of the compiler has -------===//

#include "snug/Driver/Compile.h"

#include "../Format/Testing.h"
#include "mlir/InitAllDialects.h"
#include "mlir/Parser/Parser.h"
#include "snug/Analysis/DeviceBytes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Passes.h"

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

TEST_F(Callbacks, DeviceBytesAreKnownWithoutTheWeights) {
  options.inputPaths = {scratch.write("m.mlir", R"(
    snug.constant @held : tensor<300xf32> from "held"
    snug.constant @streamed : tensor<900xf32> from "streamed"
        attributes {snug.streamed}
    func.func @main(%x: tensor<300xf32>, %s: tensor<300xf32> {snug.state = "s"})
        -> (tensor<300xf32> {snug.state = "s"}) {
      %held = snug.load @held : tensor<300xf32>
      %streamed = snug.load @streamed : tensor<900xf32>
      %a = arith.addf %x, %held : tensor<300xf32>
      %wide = tensor.concat dim(0) %a, %x, %x
          : (tensor<300xf32>, tensor<300xf32>, tensor<300xf32>) -> tensor<900xf32>
      %product = arith.mulf %wide, %streamed : tensor<900xf32>
      %b = tensor.extract_slice %product[1] [300] [3]
          : tensor<900xf32> to tensor<300xf32>
      %c = arith.addf %b, %s : tensor<300xf32>
      return %c : tensor<300xf32>
    })")};
  for (const char *name : {"held", "streamed"})
    options.callbacks[name] = [](std::span<std::byte>) { return Status(); };
  options.target.allocationGranuleBytes = 4;
  std::optional<Report> report = compile(options, llvm::errs());

  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  registerDialect(registry);
  mlir::MLIRContext context(registry);
  auto module =
      mlir::parseSourceFile<mlir::ModuleOp>(options.inputPaths[0], &context);
  setTarget(*module, options.target);
  mlir::PassManager manager(&context);
  buildPipeline(manager, PipelineOptions());
  ASSERT_TRUE(succeeded(manager.run(*module)));
  EXPECT_EQ(computeDeviceBytes(*module).value_or(0),
            report.value_or(Report{.deviceBytes = 1}).deviceBytes);
  EXPECT_NE(report.value_or(Report()).streamedBytes, 0U);
}

} // namespace
