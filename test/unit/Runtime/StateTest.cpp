//===- StateTest.cpp - State, and its files -------------------------------===//

#include "Launch.h"
#include "snug/TensorIO/Safetensors.h"
#include "snug/TensorIO/Tensors.h"

namespace snug::test {
namespace {

using format::ElementType;
using Entries = std::vector<format::SafetensorsWriter::Entry>;

void writeZeros(const std::string &path, const Entries &entries) {
  auto writer = require(format::SafetensorsWriter::create(path, entries));
  for (size_t index = 0; index < entries.size(); ++index) {
    std::vector<std::byte> zeros(
        format::getTensorBytes({entries[index].type, entries[index].shape}));
    ASSERT_TRUE(succeeds(writer.append(index, zeros)));
  }
  ASSERT_TRUE(succeeds(writer.commit()));
}

TEST_P(Launch, StateLastsAndIsReadWrittenAndReset) {
  Runner runner = start(makeSample());
  std::filesystem::remove(path);
  runner.run(Step, {1, 1});
  ASSERT_TRUE(isOk(runner.write(input(Nest, 1), {1, 0})));
  runner.run(Nest, {2, 0});
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{41, 73}));
  ASSERT_TRUE(isOk(runner.write(state(1), {0, 100})));
  EXPECT_EQ(runner.read(result(Step)), (Floats{41, 73}));
  ASSERT_TRUE(isOk(snug_instance_reset_state(runner.get(), "sum")));
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{30, 256}));
  ASSERT_TRUE(isOk(snug_instance_reset_state(runner.get(), nullptr)));
  EXPECT_EQ(runner.read(state(0)), (Floats{10, 20}));
  EXPECT_EQ(runner.read(state(1)), (Floats{0.5, 0.5}));
}

TEST_P(Launch, FillsStateOfAnyWidthAndSparesItsNeighbours) {
  Draft draft(0);
  draft.program.states = {
      {"a", {ElementType::I8, {7}, 0}, State, 0xaa11},
      {"b", {ElementType::I8, {5}, 7}, State, 0x22},
      {"c", {ElementType::F16, {3}, 12}, State, 0x3344},
      {"d", {ElementType::I64, {40001}, 24}, State, 0x0102030405060708},
      {"e", {ElementType::F32, {0}, 24}, State, 1}};
  draft.program.blocks[State].sizeBytes = 24 + 8 * 40001;
  Runner runner = start(draft);
  for (const char *name : {"c", "b", "a"})
    ASSERT_TRUE(isOk(snug_instance_reset_state(runner.get(), name)));
  auto holds = [&]<typename T>(uint32_t index, size_t count, T value) {
    std::vector<T> values(count);
    return isOk(snug_instance_read(runner.get(), state(index), values.data(),
                                   count * sizeof(T))) &&
           values == std::vector<T>(count, value);
  };
  EXPECT_TRUE(holds(0, 7, uint8_t{0x11}));
  EXPECT_TRUE(holds(1, 5, uint8_t{0x22}));
  EXPECT_TRUE(holds(2, 3, uint16_t{0x3344}));
  EXPECT_TRUE(holds(3, 40001, uint64_t{0x0102030405060708}));
  EXPECT_EQ(getInfo().peak_bytes, planBytes(draft));
}

TEST_P(Launch, SavesAndLoadsStateOfSeveralPieces) {
  constexpr size_t count = 300001;
  Draft draft = makeSample();
  draft.program.states.push_back(
      {"big", makeVector(draft.addConstant(countUp(count), State)), State});
  Handle<snug_program> program = load(draft);
  Runner first = instantiate(program);
  Runner second = instantiate(program);
  std::string saved = scratch.path("saved.safetensors");
  first.run(Step, {1, 1});
  ASSERT_TRUE(isOk(first.write(state(2), countUp(count, 3))));
  ASSERT_TRUE(isOk(snug_instance_save_state(first.get(), saved.c_str())));
  EXPECT_TRUE(second.read(state(2), count) == countUp(count));
  ASSERT_TRUE(isOk(snug_instance_load_state(second.get(), saved.c_str())));
  EXPECT_TRUE(second.read(state(2), count) == countUp(count, 3));
  EXPECT_EQ(second.run(Step, {1, 1}), (Floats{41, 73}));
}

TEST_P(Launch, ABadStateFileChangesNothing) {
  Runner runner = start(makeSample());
  std::string saved = scratch.path("saved.safetensors");
  auto loadState = [&] {
    return snug_instance_load_state(runner.get(), saved.c_str());
  };
  EXPECT_TRUE(isRefused(loadState(), SNUG_IO_ERROR, "No such file"));
  Entries::value_type sum{"sum", ElementType::F32, {2}};
  Entries::value_type bias{"bias", ElementType::F32, {2}};
  for (const auto &[entries, cause] :
       std::initializer_list<std::pair<Entries, const char *>>{
           {{sum}, "it lacks state 'bias'"},
           {{sum, {"bias", ElementType::I32, {2}}},
            "state 'bias' is 2 F32, not 2 I32"},
           {{sum, {"bias", ElementType::F32, {1, 2}}}, "not 1x2 F32"},
           {{sum, bias, {"other"}}, "no state 'other'"},
           {{sum, bias, {"scale"}}, "state 'scale' is frozen"}}) {
    writeZeros(saved, entries);
    EXPECT_TRUE(isRefused(loadState(), SNUG_BAD_FILE, cause));
  }
  writeZeros(saved, {sum, bias});
  std::filesystem::resize_file(saved, std::filesystem::file_size(saved) - 1);
  EXPECT_TRUE(isRefused(loadState(), SNUG_BAD_FILE, saved));
  EXPECT_EQ(runner.read(state(0)), (Floats{10, 20}));
}

TEST_P(Launch, FrozenStateIsNamed) {
  snug_tensor tensor = {};
  EXPECT_TRUE(isRefused(
      snug_file_find_tensor(open(makeSample()).get(), Step, "scale", &tensor),
      SNUG_INVALID_ARGUMENT, "state 'scale' is frozen"));
  EXPECT_TRUE(
      isRefused(snug_instance_reset_state(start(makeSample()).get(), "scale"),
                SNUG_INVALID_ARGUMENT, "state 'scale' is frozen"));
}

// The files hold `makeSample()`, and its state after one step. They are kept as
// first written: a change of format that breaks them needs a new version
// number.
TEST_P(Launch, RunsTheKeptSample) {
  Runner runner = instantiate(load(require(
      run::make<snug_file>(snug_file_open, SNUG_SAMPLES_DIR "/sample.snug"))));
  ASSERT_TRUE(isOk(snug_instance_load_state(runner.get(), SNUG_SAMPLES_DIR
                                            "/state.safetensors")));
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{41, 73}));
  ASSERT_TRUE(isOk(runner.write(input(Nest, 1), {1, 0})));
  EXPECT_EQ(runner.run(Nest, {2, 0}), (Floats{6, 12}));
}

} // namespace
} // namespace snug::test
