//===- NpyTest.cpp - NumPy's files and types ------------------------------===//

#include "snug/TensorIO/Npy.h"

#include "Testing.h"

#include <cmath>

namespace snug::format {
namespace {

using namespace test;
using namespace std::string_literals;

std::string makeNpy(const std::string &header, const std::string &data,
                    char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string makeHeader(const std::string &descr, const std::string &shape,
                       const std::string &fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran +
         ", 'shape': " + shape + ", }";
}

Result<Array> parse(const std::string &file) { return parseNpy(asBytes(file)); }

TEST(Npy, ReadsVersionsOneToThree) {
  for (char version : {1, 2, 3}) {
    Array array = require(parse(makeNpy(makeHeader("'<i2'", "(1, 2)") + "  \n",
                                        "\x01\0\xfe\xff"s, version)));
    EXPECT_EQ(getTypeName(array.type), "int16");
    EXPECT_EQ(array.shape, (std::vector<uint64_t>{1, 2}));
    EXPECT_EQ(array.describeElement(1), "-2");
  }
}

TEST(Npy, ReadsScalarsEmptyArraysAndOtherSpellings) {
  EXPECT_EQ(require(parse(makeNpy(makeHeader("'|b1'", "()"), "\x01")))
                .describeElement(0),
            "true");
  EXPECT_EQ(require(parse(makeNpy(makeHeader("'<f8'", "(0, 3)"), ""))).size(),
            0U);
  EXPECT_EQ(require(parse(makeNpy(
                        R"({"shape":(1L,),"fortran_order":True,"descr":"|u1"})",
                        "\xff")))
                .describeElement(0),
            "255");
}

TEST(Npy, ReadsBigEndianAndFortranOrder) {
  // a[i, j, k] is 6i + 2j + k.
  std::string data;
  for (char value : {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11})
    data += {'\0', value};
  EXPECT_EQ(
      require(parse(makeNpy(makeHeader("'>i2'", "(2, 3, 2)", "True"), data)))
          .bytes,
      copyBytes(std::vector<int16_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
  EXPECT_EQ(
      require(parse(makeNpy(makeHeader("'>f8'", "(3, 0)", "True"), ""))).size(),
      0U);
}

TEST(Npy, LimitsTheRank) {
  std::string shape = "(";
  for (uint32_t axis = 0; axis < maxRank; ++axis)
    shape += "1,";
  EXPECT_TRUE(succeeds(parse(makeNpy(makeHeader("'|i1'", shape + ")"), "x"))));
  EXPECT_TRUE(failsWith(parse(makeNpy(makeHeader("'|i1'", shape + "1)"), "x")),
                        "rank 65"));
}

TEST(Npy, WritesWhatNumPyWrites) {
  Scratch scratch;
  ASSERT_TRUE(succeeds(
      writeNpy(scratch.path("a.npy"),
               {{NumberKind::Float, 4}, {1}, copyBytes(std::vector{1.0F})})));
  std::string header = makeHeader("'<f4'", "(1,)");
  header.resize(117, ' ');
  EXPECT_EQ(readFile(scratch.path("a.npy")),
            makeNpy(header + "\n", "\0\0\x80\x3f"s));
}

TEST(Npy, RefusesWhatItCannotRead) {
  std::string word = "1234";
  for (const auto &[file, cause] :
       std::initializer_list<std::pair<std::string, const char *>>{
           {"PK\x03\x04", "not a .npy file"},
           {makeNpy(makeHeader("'<f4'", "()"), word, 4), "version 4"},
           {makeNpy(makeHeader("'<f4'", "(2,)"), word),
            "4 bytes of data, but 2 float32 takes 8"},
           {makeNpy(makeHeader("'<f4'", "(-1,)"), word), "malformed"},
           {makeNpy(makeHeader("'<f4'", "(4294967296, 4294967296)"), ""),
            "impossibly large"},
           {makeNpy(makeHeader("'|O'", "()"), word), "Python objects"},
           {makeNpy(makeHeader("'<c8'", "()"), word), "'<c8'"},
           {"\x93NUMPY\x02\0\xff\xff\xff\xff"s, "the limit is 65536"},
           {makeNpy(makeHeader("''", "()"), word), "its type"},
           {makeNpy(makeHeader("[('a', '<f4')]", "()"), word), "records"},
           {makeNpy("{'descr': '<f4'}", word), "malformed"}})
    EXPECT_TRUE(failsWith(parse(file), cause));
}

TEST(Npy, RefusesEveryTruncation) {
  std::string header = makeHeader("'<f4'", "(1, 1)");
  std::string file = makeNpy(header, "1234", 2);
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_FALSE(parse(file.substr(0, size)).ok()) << size;
  for (size_t size = 0; size < header.size(); ++size)
    EXPECT_TRUE(
        failsWith(parse(makeNpy(header.substr(0, size), "1234")), "malformed"))
        << size;
}

TEST(Array, MatchesItsTensorInShapeAndKind) {
  Tensor tensor{ElementType::I32, {6, 40}};
  EXPECT_TRUE(
      succeeds(checkMatches({{NumberKind::Signed, 4}, {6, 40}}, tensor)));
  EXPECT_TRUE(
      succeeds(checkMatches({{NumberKind::Unsigned, 4}, {6, 40}}, tensor)));
  EXPECT_TRUE(failsWith(checkMatches({{NumberKind::Float, 8}, {6, 40}}, tensor),
                        "not 6x40 float64"));
  EXPECT_TRUE(failsWith(checkMatches({{NumberKind::Signed, 4}, {240}}, tensor),
                        "6x40 i32"));
  EXPECT_TRUE(failsWith(
      checkMatches({{NumberKind::Signed, 1}, {}}, {ElementType::I1}), "bool"));
}

template <typename Value>
Result<std::vector<std::byte>> convert(const std::vector<Value> &values,
                                       ElementType type) {
  NumberKind kind =
      std::is_signed_v<Value> ? NumberKind::Signed : NumberKind::Unsigned;
  Array array{{std::is_floating_point_v<Value> ? NumberKind::Float : kind,
               sizeof(Value)},
              {values.size()},
              copyBytes(values)};
  return toTensorBytes(array, {type, array.shape});
}

TEST(Array, ConvertsIntegersThatFit) {
  EXPECT_EQ(require(convert<int64_t>({-128, 127}, ElementType::I8)),
            copyBytes(std::vector<int8_t>{-128, 127}));
  EXPECT_EQ(require(convert<int8_t>({-1}, ElementType::I64)),
            copyBytes(std::vector<int64_t>{-1}));
  EXPECT_EQ(require(convert<uint8_t>({255}, ElementType::I16)),
            copyBytes(std::vector<int16_t>{255}));
  EXPECT_EQ(require(convert<uint8_t>({255}, ElementType::I8)),
            copyBytes(std::vector<int8_t>{-1}));
  EXPECT_TRUE(failsWith(convert<int64_t>({0, 128}, ElementType::I8),
                        "cannot hold 128 (element 1)"));
  EXPECT_TRUE(failsWith(convert<int64_t>({-129}, ElementType::I8), "-129"));
  EXPECT_TRUE(
      failsWith(convert<uint64_t>({~0ULL}, ElementType::I32), "cannot hold"));
}

TEST(Array, RoundsFloatsAsTheProcessorDoes) {
  std::vector<double> values = {0.0,          -0.0,         1e-60,
                                0x1p-150,     0x1.8p-149,   0x1.ffffffp-127,
                                0x1.000001p0, 0x1.000003p0, 0x1.fffffefp127,
                                -INFINITY};
  for (int power = -200; power < 80; ++power)
    values.push_back(std::pow(-3.0, power));
  EXPECT_EQ(require(convert(values, ElementType::F32)),
            copyBytes(std::vector<float>(values.begin(), values.end())));
  EXPECT_TRUE(failsWith(convert<double>({0x1.ffffffp127}, ElementType::F32),
                        "cannot hold"));
  EXPECT_EQ(
      require(convert<float>({-2.5, 0x1p-24, 65519, NAN}, ElementType::F16)),
      copyBytes(std::vector<uint16_t>{0xc100, 0x0001, 0x7bff, 0x7e00}));
  EXPECT_TRUE(failsWith(convert<float>({65520}, ElementType::F16), "65520"));
}

TEST(Array, CarriesBF16AsF32) {
  Tensor tensor{ElementType::BF16, {4}};
  // Two ties, a value that rounds up, and a NaN whose payload is all dropped.
  Array array{{NumberKind::Float, 4},
              {4},
              copyBytes(std::vector<uint32_t>{0x3f808000, 0x3f818000,
                                              0x3f808001, 0x7f800001})};
  ASSERT_TRUE(succeeds(checkMatches(array, tensor)));
  std::vector<std::byte> narrow = require(toTensorBytes(array, tensor));
  EXPECT_EQ(narrow,
            copyBytes(std::vector<uint16_t>{0x3f80, 0x3f82, 0x3f81, 0x7fc0}));
  EXPECT_EQ(fromTensorBytes(narrow, tensor).getFloat(1), 1.015625);
}

TEST(Array, GivesTheDeviceBoolsOfZeroOrOne) {
  Array array{
      {NumberKind::Bool, 1}, {3}, copyBytes(std::vector<uint8_t>{0, 1, 255})};
  EXPECT_EQ(require(toTensorBytes(array, {ElementType::I1, {3}})),
            copyBytes(std::vector<uint8_t>{0, 1, 1}));
}

TEST(Array, DecodesF16) {
  Array array{
      {NumberKind::Float, 2},
      {5},
      copyBytes(std::vector<uint16_t>{0xc100, 0x0001, 0x7bff, 0xfc00, 0x7e00})};
  EXPECT_EQ(array.getFloat(0), -2.5);
  EXPECT_EQ(array.getFloat(1), std::ldexp(1.0, -24));
  EXPECT_EQ(array.getFloat(2), 65504);
  EXPECT_EQ(array.describeElement(3), "-inf");
  EXPECT_EQ(array.describeElement(4), "nan");
}

} // namespace
} // namespace snug::format
