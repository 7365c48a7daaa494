//===- SizesTest.cpp - Calls with run-time sizes --------------------------===//

#include "Launch.h"

#include <cmath>

namespace snug::test {
namespace {

using Extents = std::array<uint64_t, 2>;

/// For `makeSized`.
void setSizedInputs(const Runner &runner, Extents shape, int32_t kept) {
  for (uint32_t index : {0, 1}) {
    ASSERT_TRUE(isOk(runner.setShape(input(Main, index), shape)));
    ASSERT_TRUE(
        isOk(runner.write(input(Main, index), countUp(shape[0] * shape[1]))));
  }
  ASSERT_TRUE(isOk(runner.write(input(Main, 2), {std::bit_cast<float>(kept)})));
}

Extents readShape(const Runner &runner, snug_tensor tensor) {
  Extents shape = {};
  EXPECT_TRUE(
      isOk(snug_instance_get_shape(runner.get(), tensor, shape.data(), 2)));
  return shape;
}

TEST_P(Launch, CallersSeeDenseBytesAtEverySize) {
  // Rows straddle the pieces of the staging.
  Runner runner = start(makeSized(300, 333));
  EXPECT_EQ(readShape(runner, input(Main)), (Extents{300, 333}));
  for (auto [rows, columns] :
       {Extents{299, 332}, {1, 1}, {0, 2}, {300, 333}, {7, 333}, {300, 1}}) {
    uint64_t kept = rows - rows / 4;
    setSizedInputs(runner, {rows, columns}, kept);
    ASSERT_TRUE(isOk(runner.call(Main)));
    EXPECT_EQ(readShape(runner, result(Main)), (Extents{kept, columns}));
    EXPECT_TRUE(runner.read(result(Main), kept * columns) ==
                countUp(kept * columns, 4));
    EXPECT_TRUE(runner.read(exposed(0), rows * columns) ==
                countUp(rows * columns, 2));
  }
  EXPECT_EQ(getInfo().peak_bytes, planBytes(makeSized(300, 333)));
}

TEST_P(Launch, PacksEveryDimensionAtTheStridesOfItsBound) {
  using Kind = format::Size::Kind;
  Draft draft(512);
  format::Tensor part{.shape = {3, 3, 2, 2}, .sizes = {0, 1, 2, -1}};
  draft.program.entries = {{.name = "main",
                            .inputs = {part},
                            .results = {part, makeVector({Arena, 0, 144})},
                            .sizes = {{Kind::Input, "a", 0, 3},
                                      {Kind::Input, "b", 0, 3},
                                      {Kind::Input, "c", 0, 2}},
                            .sizesOffsetBytes = 256}};
  Runner runner = start(draft, /*poison=*/false);
  std::array<uint64_t, 4> shape = {3, 2, 1, 2};
  ASSERT_TRUE(
      isOk(snug_instance_set_shape(runner.get(), input(0), shape.data(), 4)));
  EXPECT_EQ(runner.run(Main, countUp(12)), countUp(12));
  Floats whole = runner.read({SNUG_RESULT, Main, 1}, 36);
  for (size_t index = 0; index < 12; ++index)
    EXPECT_EQ(whole[index / 4 * 12 + index / 2 % 2 * 4 + index % 2], index);
}

TEST_P(Launch, KernelsGetTheSizesAndPoisonPastThem) {
  Runner runner = start(makeSized(3, 4));
  setSizedInputs(runner, {3, 4}, 1);
  setSizedInputs(runner, {2, 2}, 1);
  ASSERT_TRUE(isOk(runner.call(Main)));
  std::array<int32_t, 5> sizes = {};
  ASSERT_TRUE(isOk(snug_instance_read(runner.get(), {SNUG_RESULT, Main, 1},
                                      sizes.data(), sizeof(sizes))));
  EXPECT_EQ(sizes, (std::array{2, 2, 0, 3, -1}));
  Floats whole = runner.read({SNUG_RESULT, Main, 2}, 12);
  for (size_t index = 0; index < whole.size(); ++index)
    EXPECT_EQ(std::isnan(whole[index]), index / 4 >= 2 || index % 4 >= 2);
}

TEST_P(Launch, ABadShapeIsNamedAndEndsNothing) {
  Runner runner = start(makeSized(3, 4));
  setSizedInputs(runner, {2, 2}, 1);
  ASSERT_TRUE(isOk(runner.call(Main)));
  auto refuses = [](snug_status status, std::string_view cause) {
    return isRefused(status, SNUG_INVALID_ARGUMENT, cause);
  };
  EXPECT_TRUE(refuses(runner.setShape(input(Main), {4, 2}),
                      "input 0 of 'main': size 'r' is 4, outside its range "
                      "0..3; compile with --bounds=r=4"));
  EXPECT_TRUE(refuses(runner.setShape(input(Main), {1, 0}),
                      "'c' is 0, outside its range 1..4"));
  EXPECT_TRUE(refuses(runner.setShape(input(Main), {UINT64_MAX, 1}),
                      "outside its range"));
  EXPECT_TRUE(refuses(runner.setShape(input(Main, 2), {1, 1}),
                      "must have shape 1, not 1x1"));
  EXPECT_TRUE(refuses(runner.setShape(result(Main), {1, 1}), "only be read"));
  EXPECT_TRUE(refuses(runner.write(input(Main), countUp(12)),
                      "16 bytes, not 48; its shape is now 2x2"));
  EXPECT_TRUE(
      refuses(snug_instance_get_shape(runner.get(), result(Main), nullptr, 0),
              "has rank 2, not 0"));
  EXPECT_EQ(runner.read(result(Main)), (Floats{0, 4}));
  EXPECT_TRUE(isOk(runner.call(Main)));
}

TEST_P(Launch, OnlyAChangeOfShapeEndsAnInput) {
  Runner runner = start(makeSized(3, 4));
  setSizedInputs(runner, {2, 2}, 1);
  ASSERT_TRUE(isOk(runner.setShape(input(Main), {2, 2})));
  ASSERT_TRUE(isOk(runner.call(Main)));
  ASSERT_TRUE(isOk(runner.setShape(input(Main), {2, 1})));
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_NOT_AVAILABLE,
                        "input 0 of 'main' is not set"));
  EXPECT_EQ(readShape(runner, exposed(0)), (Extents{2, 2}));
}

TEST_P(Launch, SizesAreCheckedBeforeAnythingRuns) {
  Runner runner = start(makeSized(3, 4));
  setSizedInputs(runner, {2, 3}, 1);
  int submitCount = driver.count("vkQueueSubmit");
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_INVALID_ARGUMENT,
                        "cannot run 'main': three columns (with c = 3)"));
  EXPECT_EQ(driver.count("vkQueueSubmit"), submitCount);
  ASSERT_TRUE(isOk(runner.setShape(input(Main, 1), {1, 3})));
  ASSERT_TRUE(isOk(runner.write(input(Main, 1), countUp(3))));
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_INVALID_ARGUMENT,
                        "size 'r' is 2 in dimension 0 of input 'x', but 1 in "
                        "dimension 0 of input 'y'"));
  EXPECT_EQ(runner.read(state(0)), (Floats{10, 20}));
}

TEST_P(Launch, ASizeFromDataIsNeverCutShort) {
  Runner runner = start(makeSized(3, 4));
  setSizedInputs(runner, {2, 2}, 4);
  // It is written after the stop point.
  ASSERT_TRUE(isOk(runner.call(Main, "sum")));
  EXPECT_EQ(runner.read(exposed(0), 4), countUp(4, 2));
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_INVALID_ARGUMENT,
                        "size 'kept' is 4, outside its range 0..3; compile "
                        "with --bounds=kept=4"));
  EXPECT_TRUE(isRefused(runner.tryRead(result(Main), 6), SNUG_NOT_AVAILABLE,
                        "not available"));
  EXPECT_TRUE(isRefused(runner.tryRead(state(0)), SNUG_NOT_AVAILABLE, "reset"));
  ASSERT_TRUE(isOk(snug_instance_reset_state(runner.get(), nullptr)));
  setSizedInputs(runner, {3, 2}, 3);
  ASSERT_TRUE(isOk(runner.call(Main)));
  EXPECT_EQ(runner.read(result(Main), 6), countUp(6, 4));
}

// It holds `makeSized(3, 4)`, and is kept as first written.
TEST_P(Launch, RunsTheKeptSizedSample) {
  Runner runner = instantiate(load(require(
      run::make<snug_file>(snug_file_open, SNUG_SAMPLES_DIR "/sizes.snug"))));
  setSizedInputs(runner, {3, 2}, 2);
  ASSERT_TRUE(isOk(runner.call(Main)));
  EXPECT_EQ(runner.read(result(Main), 4), countUp(4, 4));
  setSizedInputs(runner, {1, 3}, 1);
  EXPECT_TRUE(
      isRefused(runner.call(Main), SNUG_INVALID_ARGUMENT, "three columns"));
}

TEST_P(Launch, AFileListsItsSizes) {
  Handle<snug_file> file = open(makeSized(3, 4));
  auto getTensor = [&](snug_tensor tensor) {
    return require(
        run::query<snug_tensor_info>(snug_file_get_tensor, file.get(), tensor));
  };
  auto getSize = [&](uint64_t index) {
    return run::query<snug_size_info>(snug_file_get_size, file.get(), Main,
                                      index);
  };
  EXPECT_EQ(require(run::query<snug_entry_info>(snug_file_get_entry, file.get(),
                                                Main))
                .size_count,
            3U);
  snug_size_info columns = require(getSize(1));
  EXPECT_STREQ(columns.name, "c");
  EXPECT_TRUE(columns.lower == 1 && columns.upper == 4 &&
              !columns.is_from_data);
  EXPECT_TRUE(require(getSize(2)).is_from_data);
  EXPECT_TRUE(failsWith(getSize(3), "'main' has no size 3"));
  EXPECT_STREQ(getTensor(result(Main)).sizes[0], "kept");
  EXPECT_EQ(getTensor(result(Main)).size_bytes, 48U);
  EXPECT_EQ(getTensor(input(Main, 2)).sizes, nullptr);
}

} // namespace
} // namespace snug::test
