//===- FileTest.cpp - Writing and reading .snug files ---------------------===//

#include "Header.h"
#include "Table.h"
#include "Testing.h"
#include "snug/Format/Reader.h"
#include "snug/Format/Table_generated.h"
#include "snug/Format/Writer.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::format {
namespace {

using namespace test;

constexpr std::string_view weights = "some weights";

/// Every field has a value that is not its default.
Program makeProgram() {
  StoredBytes stored{constantsOffsetBytes, weights.size(),
                     hashBytes(asBytes(weights))};
  Entry entry{
      .name = "main",
      .inputs = {{ElementType::I16, {2, 3}, 32, true, true, "ids"},
                 {ElementType::F32, {0, 5}, 1024}},
      .results = {{ElementType::F64, {}, 1016}},
      .commands =
          {Dispatch{
               0, {2, 3, 4}, {{0, 32, 12}, {1, 960, 64}}, 1, "a.mlir:3:5", 7},
           Barrier{}, StopPoint{"x", true}, Repeat{1ULL << 40, 4},
           Branch{5, 1, 2}, Barrier{}, Loop{1023, 1}, Barrier{}},
      .liveRanges = {{32, 12, 1, 3}},
      .exposed = {{"x", {ElementType::I8, {4}, 1020}}}};
  return {.requirements = {true, true, true, 2, 64, 128, {2, 3, 4}, 64, 32, 8},
          .blocks = {{BlockKind::Constants, 44},
                     {BlockKind::Arena, 1024},
                     {BlockKind::State, 64},
                     {BlockKind::External, 64}},
          .constants = {{"w", stored, 0, 32},
                        {"tied", stored, 0, 32},
                        {"initial", stored, 2, 0},
                        {"base", {0, 8, {1, 2}}, 3, 32, true}},
          .kernels = {{"kernel", {0x07230203, 1, 2, 3, 4}, 2}},
          .entries = {entry},
          .states = {{"a", {ElementType::F32, {3}, 0}, 2, 0},
                     {"b", {ElementType::I64, {2}, 12}, 2, 1ULL << 63}},
          .frozenStates = {"c"},
          .metadata = {{"key", "value"}, {"empty", ""}},
          .producer = {"1.2.3", {"--target=cpu", "--donate-inputs"}}};
}

Dispatch &getDispatch(Program &program) {
  return std::get<Dispatch>(program.entries[0].commands[0]);
}

Result<std::string> readConstant(const Reader &reader,
                                 const Constant &constant) {
  std::string text;
  SNUG_TRY(reader.readConstant(
      constant, [&](uint64_t offsetBytes, std::span<const std::byte> piece) {
        EXPECT_EQ(offsetBytes, text.size());
        text.append(reinterpret_cast<const char *>(piece.data()), piece.size());
        return Status();
      }));
  return text;
}

class File : public testing::Test {
protected:
  Status write(const Program &program) {
    SNUG_TRY_LET(writer, Writer::create(path));
    SNUG_TRY(writer.addConstant(asBytes(weights)));
    return writer.finish(program);
  }

  /// Reads all that a launcher would.
  Status load(std::string_view contents) {
    SNUG_TRY_LET(reader, Reader::open(scratch.write("a.snug", contents)));
    for (const Constant &constant : reader.getProgram().constants)
      if (!constant.isExternal)
        SNUG_TRY(readConstant(reader, constant));
    return {};
  }

  /// Loads a file with valid checksums around a table that no writer checked.
  Status loadWithTable(const std::vector<std::byte> &table) {
    Header header{.tableOffsetBytes =
                      constantsOffsetBytes + storedAlignmentBytes,
                  .tableSizeBytes = table.size(),
                  .tableHash = hashBytes(table)};
    header.headerHash = hashHeader(header);
    std::string contents(header.tableOffsetBytes, '\0');
    std::memcpy(contents.data(), &header, sizeof(header));
    contents.replace(constantsOffsetBytes, weights.size(), weights);
    return load(contents.append(reinterpret_cast<const char *>(table.data()),
                                table.size()));
  }

  Scratch scratch;
  std::string path = scratch.path("a.snug");
};

TEST_F(File, KeepsEveryField) {
  ASSERT_TRUE(succeeds(write(makeProgram())));
  Reader reader = require(Reader::open(path));
  EXPECT_TRUE(reader.getProgram() == makeProgram());
  EXPECT_EQ(require(readConstant(reader, reader.getProgram().constants[1])),
            weights);
}

TEST_F(File, StoresEqualConstantsOnce) {
  std::string first(600001, 'a');
  std::string second = first;
  second.back() = 'b';
  Writer writer = require(Writer::create(path));
  StoredBytes storedFirst = require(writer.addConstant(asBytes(first)));
  StoredBytes storedEmpty = require(writer.addConstant({}));
  StoredBytes storedSecond = require(writer.addConstant(asBytes(second)));
  EXPECT_EQ(require(writer.addConstant(asBytes(first))), storedFirst);
  EXPECT_EQ(storedFirst.fileOffsetBytes, 4096U);
  EXPECT_EQ(storedSecond.fileOffsetBytes, 4096U + 600064);

  Program program{
      .blocks = {{BlockKind::Arena, 0}, {BlockKind::Constants, 2 << 20}},
      .constants = {{"first", storedFirst, 1, 0},
                    {"empty", storedEmpty, 1, 0},
                    {"second", storedSecond, 1, 1 << 20}}};
  ASSERT_TRUE(succeeds(writer.finish(program)));
  Reader reader = require(Reader::open(path));
  EXPECT_TRUE(require(readConstant(reader, program.constants[0])) == first);
  EXPECT_EQ(require(readConstant(reader, program.constants[1])), "");
  EXPECT_TRUE(require(readConstant(reader, program.constants[2])) == second);
}

TEST_F(File, NoticesAChangeToAnyByteButPadding) {
  ASSERT_TRUE(succeeds(write(makeProgram())));
  std::string contents = readFile(path);
  for (auto [begin, end] : std::initializer_list<std::pair<size_t, size_t>>{
           {0, sizeof(Header)},
           {constantsOffsetBytes, constantsOffsetBytes + weights.size()},
           {constantsOffsetBytes + storedAlignmentBytes, contents.size()}}) {
    for (size_t index = begin; index < end; ++index) {
      contents[index] ^= 1;
      EXPECT_TRUE(failsWith(load(contents), "cannot load " + path)) << index;
      contents[index] ^= 1;
    }
  }
  EXPECT_TRUE(succeeds(load(contents)));
}

TEST_F(File, NamesTheDamage) {
  ASSERT_TRUE(succeeds(write(makeProgram())));
  std::string contents = readFile(path);
  auto withByte = [&](size_t index, char byte) {
    return std::string(contents).replace(index, 1, 1, byte);
  };
  EXPECT_TRUE(failsWith(load(""), "not a .snug file"));
  EXPECT_TRUE(failsWith(load(contents.substr(0, 20)), "truncated"));
  EXPECT_TRUE(
      failsWith(load(contents.substr(0, contents.size() - 1)), "truncated"));
  EXPECT_TRUE(failsWith(load(contents + "x"), "damaged"));
  EXPECT_TRUE(failsWith(load(withByte(offsetof(Header, version), 2)),
                        "format version 2"));
  EXPECT_TRUE(failsWith(load(withByte(constantsOffsetBytes, '!')),
                        "constant 'w' does not match"));
  EXPECT_TRUE(failsWith(loadWithTable(copyBytes(std::vector<int>(8, 99))),
                        "table is malformed"));
  EXPECT_TRUE(failsWith(Reader::open(scratch.path("absent")), "No such file"));
  EXPECT_TRUE(failsWith(Reader::open(scratch.path(".")), "not a regular file"));
}

TEST_F(File, WriterAndReaderRefuseBadIndicesAndRanges) {
  auto expectRefused = [&](const char *cause, void (*spoil)(Program &)) {
    Program program = makeProgram();
    spoil(program);
    std::filesystem::remove(path);
    EXPECT_TRUE(failsWith(write(program), cause));
    EXPECT_EQ(scratch.countFiles(), 0);
    EXPECT_TRUE(failsWith(loadWithTable(encodeTable(program)), cause));
  };
  expectRefused("2 arenas",
                [](Program &p) { p.blocks[2].kind = BlockKind::Arena; });
  expectRefused("power of two",
                [](Program &p) { p.requirements.alignmentBytes = 0; });
  expectRefused("no block 4", [](Program &p) { p.constants[0].block = 4; });
  expectRefused("in the arena", [](Program &p) { p.constants[0].block = 1; });
  expectRefused("outside block 0",
                [](Program &p) { ++p.constants[0].offsetBytes; });
  expectRefused("overlap", [](Program &p) { --p.constants[0].offsetBytes; });
  expectRefused("file's constants", [](Program &p) {
    p.constants[0].stored.fileOffsetBytes += 256;
  });
  expectRefused("not SPIR-V", [](Program &p) { p.kernels[0].spirv.clear(); });
  expectRefused("2 bindings", [](Program &p) { --p.requirements.bindings; });
  expectRefused("4 workgroups",
                [](Program &p) { --p.requirements.workgroupCount[2]; });
  expectRefused("64 bytes in one binding",
                [](Program &p) { --p.requirements.bindingBytes; });
  expectRefused("no kernel 1", [](Program &p) { getDispatch(p).kernel = 1; });
  expectRefused("takes 2",
                [](Program &p) { getDispatch(p).bindings.pop_back(); });
  expectRefused("multiple of 32", [](Program &p) {
    getDispatch(p).bindings[1].offsetBytes = 16;
  });
  expectRefused("outside block 1", [](Program &p) {
    getDispatch(p).bindings[1].offsetBytes = -32;
  });
  expectRefused("result 0",
                [](Program &p) { ++p.entries[0].results[0].offsetBytes; });
  expectRefused("input 0", [](Program &p) {
    p.entries[0].inputs[0].shape = {1ULL << 32, 1ULL << 32};
  });
  expectRefused("a live range",
                [](Program &p) { p.entries[0].liveRanges[0].sizeBytes = 993; });
  expectRefused("external blocks",
                [](Program &p) { p.constants[0].isExternal = true; });
  expectRefused("external blocks",
                [](Program &p) { p.constants[3].isExternal = false; });
  expectRefused("within one aligned constant",
                [](Program &p) { getDispatch(p).bindings[0] = {0, 0, 44}; });
  expectRefused("'a' and 'b' overlap",
                [](Program &p) { --p.states[1].tensor.offsetBytes; });
  expectRefused("outside the state blocks",
                [](Program &p) { p.states[1].block = 1; });
  expectRefused("whole of a state",
                [](Program &p) { p.states[0].tensor.shape = {2}; });
  expectRefused("named 'c'", [](Program &p) { p.states[0].name = "c"; });
  expectRefused("rank 65", [](Program &p) {
    p.entries[0].results[0].shape.assign(65, 1);
  });
  expectRefused("exposed value 'x': 4 bytes", [](Program &p) {
    ++p.entries[0].exposed[0].tensor.offsetBytes;
  });
  expectRefused("has no stop point",
                [](Program &p) { p.entries[0].commands[2] = Barrier{}; });
  expectRefused("no exposed value",
                [](Program &p) { p.entries[0].exposed.clear(); });
  expectRefused("inside a control command",
                [](Program &p) { p.entries[0].commands[1] = Repeat{1, 1}; });
  expectRefused("command 3: its body ends",
                [](Program &p) { p.entries[0].commands.pop_back(); });
  expectRefused("command 5: its body ends",
                [](Program &p) { p.entries[0].commands[5] = Repeat{1, 2}; });
  expectRefused("its predicate",
                [](Program &p) { p.entries[0].commands[6] = Loop{1024, 1}; });
  expectRefused("named 'main'",
                [](Program &p) { p.entries.push_back({.name = "main"}); });
}

TEST_F(File, ChecksSpillCopiesInEveryTrip) {
  // Its first trip starts at 32 and ends at 52; its third starts at 0.
  const SpillCopy copy{true, 1012, 32, 4, {{3, 8}}, -16, 2, "a.mlir:1:2"};
  auto make = [](const SpillCopy &command, uint64_t tripCount) {
    Program program = makeProgram();
    program.spillBytes = 52;
    program.entries.push_back(
        {.name = "spill", .commands = {Repeat{tripCount, 1}, command}});
    return program;
  };
  ASSERT_TRUE(succeeds(write(make(copy, 3))));
  EXPECT_TRUE(require(Reader::open(path)).getProgram() == make(copy, 3));

  auto expectRefused = [&](std::string_view cause, auto change) {
    Program program = make(copy, 3);
    change(program, std::get<SpillCopy>(program.entries[1].commands[1]));
    EXPECT_TRUE(failsWith(loadWithTable(encodeTable(program)), cause));
  };
  const std::string_view outside = "outside the spill store";
  expectRefused(outside, [](auto &p, auto &) { --p.spillBytes; });
  expectRefused(outside, [](auto &, auto &c) { --c.spillOffsetBytes; });
  expectRefused(outside, [](auto &, auto &c) { c.tripBytes = 1; });
  expectRefused(outside, [](auto &, auto &c) { c.tripBytes = INT64_MIN; });
  expectRefused(outside, [](auto &, auto &c) {
    c.dimensions[0].strideBytes = 1ULL << 63;
  });
  expectRefused("no bytes to copy", [](auto &, auto &c) { c.runBytes = 0; });
  expectRefused("outside block", [](auto &, auto &c) { ++c.arenaOffsetBytes; });
  expectRefused("not directly in a Repeat",
                [](auto &p, auto &) { p.entries[1].commands[0] = Barrier{}; });
}

TEST_F(File, ChecksUploadsAndSegments) {
  const Upload upload{1, 4, 504, 8, 2, "a.mlir:1:2"};
  const UploadRows rows{1, 3, 515, 3, 3, 1016, 2, 3, "a.mlir:3:4"};
  auto make = [](const Upload &first, const UploadRows &second) {
    Program program = makeProgram();
    program.blocks[1].segmentBytes = 512;
    program.streamedConstants = {{"none"}, {"s", program.constants[0].stored}};
    program.entries.push_back({.name = "up", .commands = {first, second}});
    return program;
  };
  ASSERT_TRUE(succeeds(write(make(upload, rows))));
  EXPECT_TRUE(require(Reader::open(path)).getProgram() == make(upload, rows));

  auto expectRefused = [&](std::string_view cause, auto change) {
    Program program = make(upload, rows);
    std::vector<Command> &commands = program.entries[1].commands;
    change(program, std::get<Upload>(commands[0]),
           std::get<UploadRows>(commands[1]));
    EXPECT_TRUE(failsWith(loadWithTable(encodeTable(program)), cause));
  };
  expectRefused("no streamed constant 2",
                [](auto &, auto &u, auto &) { ++u.constant; });
  expectRefused("outside constant 's'",
                [](auto &, auto &u, auto &) { ++u.constantOffsetBytes; });
  expectRefused("cross from one segment",
                [](auto &, auto &u, auto &) { ++u.arenaOffsetBytes; });
  expectRefused("outside constant 's'",
                [](auto &, auto &, auto &r) { ++r.tableRowCount; });
  expectRefused("outside constant 's'", [](auto &, auto &, auto &r) {
    r.tableRowCount = ~0ULL / 3 + 1;
  });
  expectRefused("no bytes to upload",
                [](auto &, auto &, auto &r) { r.tableRowCount = 0; });
  expectRefused("its row numbers",
                [](auto &, auto &, auto &r) { ++r.numberCount; });
  expectRefused("overlap their numbers",
                [](auto &, auto &, auto &r) { r.numbersOffsetBytes = 520; });
  expectRefused("constant 's': its bytes", [](auto &p, auto &, auto &) {
    p.streamedConstants[1].stored.sizeBytes = 257;
  });
  expectRefused("is not a multiple of 32", [](auto &p, auto &, auto &) {
    p.blocks[1].segmentBytes = 528;
  });
  expectRefused("65537 segments", [](auto &p, auto &, auto &) {
    p.blocks[1].sizeBytes = 512 * 65536 + 1;
  });
  expectRefused("'s' overlaps another", [](auto &p, auto &, auto &) {
    p.streamedConstants[0].stored = p.streamedConstants[1].stored;
  });
  expectRefused("only the arena",
                [](auto &p, auto &, auto &) { p.blocks[0].segmentBytes = 32; });
}

Program makeProgramWithSizes() {
  Program program = makeProgram();
  Entry &entry = program.entries[0];
  entry.sizes = {{Size::Kind::Input, "n", 1, 3},
                 {Size::Kind::Data, "found", -5, 4, 0, 0, 1020, 1},
                 {Size::Kind::Constant, "", INT64_MIN, INT64_MIN},
                 {.kind = Size::Kind::Less, .left = 2, .right = 1}};
  entry.checks = {{3, "too few"}};
  entry.sizesOffsetBytes = 1008;
  entry.inputs[0].sizes = {-1, 0};
  entry.exposed[0].tensor.sizes = {1};
  return program;
}

TEST_F(File, KeepsSizesAndListsTheirFeature) {
  ASSERT_TRUE(succeeds(write(makeProgram())));
  EXPECT_FALSE(contains(readFile(path), "run-time sizes"));
  ASSERT_TRUE(succeeds(write(makeProgramWithSizes())));
  EXPECT_TRUE(contains(readFile(path), "run-time sizes"));
  EXPECT_TRUE(require(Reader::open(path)).getProgram() ==
              makeProgramWithSizes());
}

TEST_F(File, ChecksSizes) {
  auto expectRefused = [&](std::string_view cause, auto change) {
    Program program = makeProgramWithSizes();
    change(program.entries[0]);
    EXPECT_TRUE(failsWith(loadWithTable(encodeTable(program)), cause));
  };
  expectRefused("size kind 40", [](Entry &e) {
    e.sizes[3].kind = std::bit_cast<Size::Kind>(uint8_t{40});
  });
  expectRefused("come before", [](Entry &e) { e.sizes[3].left = 3; });
  expectRefused("come before", [](Entry &e) { e.sizes[3].right = -1; });
  expectRefused("two values", [](Entry &e) { ++e.sizes[2].upper; });
  expectRefused("no name", [](Entry &e) { e.sizes[1].name = ""; });
  expectRefused("ends before", [](Entry &e) { e.sizes[0].lower = 4; });
  expectRefused("not within 0..", [](Entry &e) { e.sizes[0].lower = -1; });
  expectRefused("whose bound is 4", [](Entry &e) { ++e.sizes[0].upper; });
  expectRefused("size 1: 4 bytes", [](Entry &e) { ++e.sizes[1].offsetBytes; });
  expectRefused("its sizes: 16 bytes", [](Entry &e) { ++e.sizesOffsetBytes; });
  expectRefused("no size 4 to check", [](Entry &e) { ++e.checks[0].size; });
  expectRefused("rank 0 has 1", [](Entry &e) { e.results[0].sizes = {0}; });
  expectRefused("no size 4", [](Entry &e) { e.exposed[0].tensor.sizes = {4}; });
  expectRefused("no size -2", [](Entry &e) { e.inputs[0].sizes[0] = -2; });
  expectRefused("not for the caller",
                [](Entry &e) { e.inputs[0].sizes[0] = 1; });
  expectRefused("no input has size 'n'",
                [](Entry &e) { e.inputs[0].sizes.clear(); });
  expectRefused("two sizes are named 'n'", [](Entry &e) {
    e.sizes[1] = {Size::Kind::Input, "n", 0, 2};
    e.inputs[0].sizes[0] = 1;
  });
  Program program = makeProgramWithSizes();
  program.states[0].tensor.sizes = {0};
  EXPECT_TRUE(failsWith(write(program), "state 'a': its shape is not static"));
}

TEST_F(File, ReadsFromMemoryAtAnyAlignment) {
  ASSERT_TRUE(succeeds(write(makeProgram())));
  std::string shifted = "x" + readFile(path);
  Reader reader = require(Reader::openMemory(asBytes(shifted).subspan(1)));
  EXPECT_TRUE(reader.getProgram() == makeProgram());
  EXPECT_EQ(require(readConstant(reader, reader.getProgram().constants[0])),
            weights);
}

TEST_F(File, SurvivesTruncationWhileOpen) {
  ASSERT_TRUE(succeeds(write(makeProgram())));
  Reader reader = require(Reader::open(path));
  std::filesystem::resize_file(path, 100);
  EXPECT_TRUE(failsWith(readConstant(reader, reader.getProgram().constants[0]),
                        "truncated while open"));
}

TEST_F(File, RefusesAHugeTableUnread) {
  Header header{.tableOffsetBytes = constantsOffsetBytes,
                .tableSizeBytes = maxTableBytes + 1};
  header.headerHash = hashHeader(header);
  EXPECT_TRUE(
      failsWith(Reader::openMemory(std::as_bytes(std::span(&header, 1))),
                "the limit is 268435456"));
}

TEST_F(File, RefusesATableThatExpandsEnormously) {
  Program program = makeProgram();
  getDispatch(program).location.assign(100000, 'x');
  program.entries[0].commands.resize(1000, Dispatch(getDispatch(program)));
  EXPECT_TRUE(
      failsWith(loadWithTable(encodeTable(program)), "table is malformed"));
}

TEST_F(File, LimitsNesting) {
  Program program{.blocks = {{}}, .entries = {{.name = "main"}}};
  std::vector<Command> &commands = program.entries[0].commands;
  for (uint32_t length = 0; length < maxNestingDepth; ++length)
    commands.insert(commands.begin(), Repeat{2, length});
  EXPECT_TRUE(succeeds(write(program)));
  commands.insert(commands.begin(), Repeat{2, maxNestingDepth});
  EXPECT_TRUE(failsWith(write(program), "deeper than the limit of 64"));
}

TEST_F(File, KeepsUnequalBytesWithEqualHashesApart) {
  Writer writer = require(
      Writer::create(path, [](std::span<const std::byte>) { return Hash(); }));
  StoredBytes first = require(writer.addConstant(asBytes("abcd")));
  StoredBytes second = require(writer.addConstant(asBytes("abce")));
  EXPECT_NE(first.fileOffsetBytes, second.fileOffsetBytes);
  EXPECT_EQ(require(writer.addConstant(asBytes("abce"))), second);
}

TEST_F(File, RefusesUnknownTypesAndFeatures) {
  Program program = makeProgram();
  std::vector<std::byte> table = encodeTable(program);
  std::ranges::search(table, asBytes("float64")).front() = std::byte{'g'};
  EXPECT_TRUE(failsWith(loadWithTable(table), "the feature 'gloat64'"));
  program.entries[0].inputs[0].type = std::bit_cast<ElementType>(uint8_t{40});
  EXPECT_TRUE(
      failsWith(loadWithTable(encodeTable(program)), "element type 40"));
}

std::vector<std::byte> makeTableWithCommand(const char *name, fb::Action tag) {
  flatbuffers::FlatBufferBuilder builder;
  using flatbuffers::Offset;
  std::vector commands = {fb::CreateCommandDirect(
      builder, name, tag, fb::CreateSubmit(builder).Union())};
  std::vector<Offset<fb::Tensor>> tensors;
  std::vector<fb::LiveRange> liveRanges;
  std::vector<Offset<fb::Exposed>> exposed;
  std::vector entries = {fb::CreateEntryDirect(
      builder, "main", &tensors, &tensors, &commands, &liveRanges, &exposed)};
  fb::Extent extent;
  std::vector<Offset<flatbuffers::String>> features;
  auto requirements =
      fb::CreateRequirementsDirect(builder, &features, 0, 0, 0, &extent);
  std::vector<Offset<fb::Block>> blocks;
  std::vector<Offset<fb::Constant>> constants;
  std::vector<Offset<fb::Kernel>> kernels;
  std::vector<Offset<fb::State>> states;
  builder.Finish(fb::CreateProgramDirect(builder, requirements, &blocks,
                                         &constants, &kernels, &entries,
                                         &states, &features));
  return copyBytes(std::vector(builder.GetBufferPointer(),
                               builder.GetBufferPointer() + builder.GetSize()));
}

TEST_F(File, RefusesCommandsByName) {
  EXPECT_TRUE(failsWith(
      loadWithTable(makeTableWithCommand("Submit", fb::Action::Submit)),
      "the command 'Submit'"));
  EXPECT_TRUE(failsWith(loadWithTable(makeTableWithCommand(
                            "Newer", std::bit_cast<fb::Action>(uint8_t{200}))),
                        "the command 'Newer'"));
}

} // namespace
} // namespace snug::format
