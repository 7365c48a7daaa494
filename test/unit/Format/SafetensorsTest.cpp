//===- SafetensorsTest.cpp - Reading and writing safetensors --------------===//

#include "snug/TensorIO/Safetensors.h"

#include "Testing.h"

using namespace snug;
using namespace snug::format;
using namespace snug::test;

namespace {

std::string makeFile(std::string_view header, std::string_view data) {
  std::string file(8, '\0');
  for (size_t index = 0; index < 8; ++index)
    file[index] = static_cast<char>(header.size() >> (8 * index));
  return file.append(header).append(data);
}

std::string makeFileOfOne(const std::string &name, std::string_view data) {
  return makeFile("{\"" + name +
                      R"(":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}})",
                  data);
}

std::string getText(const Safetensor &tensor) {
  return {reinterpret_cast<const char *>(tensor.bytes.data()),
          tensor.bytes.size()};
}

const std::string sample = makeFile(
    R"({"__metadata__":{"format":"pt"},
        "a":{"dtype":"U16","shape":[2,1],"data_offsets":[5,9]},
        "empty":{"dtype":"F32","shape":[0,3],"data_offsets":[4,4]},
        "f8":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[4,5]},
        "\u00e9":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}  )",
    "012345678");

TEST(Safetensors, ReadsScalarsEmptyTensorsAndForeignTypes) {
  std::vector<Safetensor> tensors = require(parseSafetensors(asBytes(sample)));
  ASSERT_EQ(tensors.size(), 4);
  EXPECT_EQ(tensors[0].name, "\xC3\xA9");
  EXPECT_EQ(getText(tensors[0]), "0123");
  EXPECT_EQ(tensors[1].name, "empty");
  EXPECT_EQ(tensors[2].getElementType(), std::nullopt);
  EXPECT_EQ(tensors[3].getElementType(), ElementType::I16);
  EXPECT_EQ(tensors[3].shape, (std::vector<uint64_t>{2, 1}));
  EXPECT_EQ(getText(tensors[3]), "5678");
}

TEST(Safetensors, RefusesEveryTruncation) {
  for (size_t size = 0; size < sample.size(); ++size)
    EXPECT_TRUE(
        failsWith(parseSafetensors(asBytes(sample).first(size)), "truncated"));
}

TEST(Safetensors, NamesWhatIsInconsistent) {
  auto entry = [](const std::string &name, const std::string &shape,
                  const std::string &offsets, const std::string &dtype = "I8") {
    return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape +
           R"(],"data_offsets":[)" + offsets + "]}";
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {entry("a", "4", "0,4") + "," + entry("a", "4", "0,4"), "\"a\" twice"},
      {entry("a", "3", "0,3") + "," + entry("b", "2", "2,4"), "overlap"},
      {entry("a", "3", "1,4"), "1 bytes before tensor \"a\""},
      {entry("a", "3", "0,3"), "the last 1 bytes"},
      {entry("a", "5", "0,4"), "not the size of 5 I8"},
      {entry("a", "4611686018427387905,4", "0,4"), "not the size of"},
      {entry("a", "-4", "0,4"), "needs a shape"},
      {entry("a", "4", "4,0"), "needs data_offsets"},
      {entry("a", "4", "0,4", "Q8"), "unknown dtype \"Q8\""},
      {R"("a":4)", "has no dtype"},
      {R"("a":)" + std::string(100000, '['), "nested too deeply"},
      {R"("a")", "not valid JSON"}};
  for (const auto &[entries, message] : cases)
    EXPECT_TRUE(failsWith(
        parseSafetensors(asBytes(makeFile("{" + entries + "}", "0123"))),
        message));
  EXPECT_TRUE(failsWith(parseSafetensors(asBytes("version https://git-lfs")),
                        "not a safetensors file"));
}

TEST(Safetensors, OpensAShardedSetByAnyOfItsNames) {
  Scratch scratch;
  std::string shard =
      scratch.write("m-00001-of-00002.safetensors", makeFileOfOne("a", "01"));
  scratch.write("m-00002-of-00002.safetensors", makeFileOfOne("b", "23"));
  EXPECT_TRUE(failsWith(Safetensors::open(scratch.path("")), "holds both"));
  std::string index =
      scratch.write("m.safetensors.index.json",
                    R"({"weight_map":{"a":"m-00001-of-00002.safetensors",
                                      "b":"m-00002-of-00002.safetensors"}})");
  for (const std::string &path : {index, shard, scratch.path("")}) {
    Safetensors set = require(Safetensors::open(path));
    EXPECT_TRUE(succeeds(set.add(shard)));
    ASSERT_EQ(set.getTensors().size(), 2);
    EXPECT_EQ(getText(*set.find("b")), "23");
    EXPECT_EQ(set.find("c"), nullptr);
  }
}

TEST(Safetensors, NamesTheFileAtFault) {
  Scratch scratch;
  Safetensors set = require(
      Safetensors::open(scratch.write("one", makeFileOfOne("a", "01"))));
  EXPECT_TRUE(failsWith(set.add(scratch.write("two", makeFileOfOne("a", "23"))),
                        "\"a\" is in both"));
  EXPECT_TRUE(failsWith(set.add(scratch.write("cut", makeFileOfOne("b", "2"))),
                        "cut: it is truncated"));
  EXPECT_TRUE(failsWith(
      set.add(scratch.write("i.json", R"({"weight_map":{"b":"one"}})")),
      "i.json puts tensor \"b\" in"));
  EXPECT_TRUE(failsWith(
      set.add(scratch.write("I.JSON", R"({"weight_map":{"b":"absent"}})")),
      "absent: No such file"));
}

TEST(Safetensors, WritesPiecesAlignedAndOnlyWhenComplete) {
  Scratch scratch;
  std::vector<SafetensorsWriter::Entry> entries = {
      {"flag", ElementType::I1, {1}}, {"w", ElementType::F32, {2}}};
  SafetensorsWriter writer =
      require(SafetensorsWriter::create(scratch.path("s"), entries));
  EXPECT_TRUE(succeeds(writer.append(1, asBytes("012"))));
  EXPECT_TRUE(succeeds(writer.append(0, asBytes("\1"))));
  EXPECT_TRUE(failsWith(writer.append(0, asBytes("\1")), "more bytes"));
  EXPECT_TRUE(failsWith(writer.commit(), "\"w\" lacks 5 bytes"));
  EXPECT_FALSE(std::filesystem::exists(scratch.path("s")));
  EXPECT_TRUE(succeeds(writer.append(1, asBytes("34567"))));
  EXPECT_TRUE(succeeds(writer.commit()));
  EXPECT_EQ(
      readFile(scratch.path("s")),
      makeFile(R"({"flag":{"data_offsets":[8,9],"dtype":"BOOL","shape":[1]},)"
               R"("w":{"data_offsets":[0,8],"dtype":"F32","shape":[2]}} )",
               "01234567\1"));

  entries[0].name = "w";
  EXPECT_TRUE(failsWith(SafetensorsWriter::create(scratch.path("s"), entries),
                        "name that is taken"));
}

} // namespace
