//===- TargetTest.cpp - Presets and descriptions --------------------------===//

#include "snug/Format/Target.h"

#include "Testing.h"

namespace snug::test {
namespace {

Result<Target> loadDescription(std::string_view json) {
  return loadTarget(Scratch().write("target.json", json));
}

TEST(Target, MinimalIsWhatVulkanPromises) {
  Target minimal = require(loadTarget("minimal"));
  EXPECT_EQ(minimal.maxBindings, 4U);
  EXPECT_EQ(minimal.maxInvocations, 128U);
  EXPECT_EQ(minimal.alignmentBytes, 256U);
}

TEST(Target, PresetsAssumeLittleThatIsOptional) {
  for (const char *name : {"gpu", "mobile", "desktop", "minimal", "cpu"}) {
    Target preset = require(loadTarget(name));
    EXPECT_EQ(preset.name, name);
    EXPECT_EQ(preset.tiling, preset.name == "cpu" ? Tiling::Cpu : Tiling::Gpu);
    // lavapipe has i64, and loads pairs of words through it.
    EXPECT_EQ(preset.hasInt64,
              preset.name == "cpu" || preset.name == "desktop");
    EXPECT_FALSE(preset.hasFloat16 || preset.hasFloat64 ||
                 preset.unifiedMemory || preset.subgroupSize != 0);
  }
}

TEST(Target, EveryFieldSurvivesADescription) {
  Target target{
      "a \"name\"", Tiling::None, true, true, true, 3,  5,    7,    9,    8,
      1ULL << 33,   1ULL << 34,   32,   2,    true, 11, true, true, true, true,
      48,           true,         true};
  EXPECT_EQ(require(loadDescription(describeTarget(target))), target);
}

TEST(Target, OmittedFieldsAreThoseOfGpu) {
  Target target =
      require(loadDescription("\xEF\xBB\xBF{\r\n\"max_bindings\": 5\r\n}\r\n"));
  EXPECT_EQ(describeTarget(target), describeTarget({.maxBindings = 5}));
}

TEST(Target, RefusesBadDescriptions) {
  for (auto [json, cause] :
       std::initializer_list<std::pair<const char *, const char *>>{
           {"", "target.json: not valid JSON"},
           {"{\n\"name\": }", "line 2"},
           {"[]", "is a JSON object"},
           {R"({"bindings": 4})",
            R"(unknown key "bindings"; the keys are name, tiling)"},
           {R"({"name": 1})", "name must be a string, not 1"},
           {R"({"name": {"a": [1]}})", "name must be a string, not an object"},
           {R"({"tiling": "tpu"})", R"("gpu", "cpu" or "none", not "tpu")"},
           {R"({"has_int64": 1})", "true or false"},
           {R"({"max_bindings": "8"})", "must be an integer"},
           {R"({"max_bindings": 8.5})", "not 8.5"},
           {R"({"max_bindings": -1})", "not -1"},
           {R"({"max_bindings": 4294967296})", "to 4294967295"},
           {R"({"max_invocations": 0})", "from 1"},
           {R"({"alignment_bytes": 8})", "from 16"},
           {R"({"alignment_bytes": 48})", "a power of two"},
           {R"({"max_binding_bytes": 128})", "at least alignment_bytes"}})
    EXPECT_TRUE(failsWith(loadDescription(json), cause)) << json;
}

TEST(Target, SurvivesDeepNesting) {
  std::string nested = std::string(200000, '[') + std::string(200000, ']');
  EXPECT_TRUE(failsWith(
      loadDescription("{\"name\": " + nested + ", \"tiling\": \"cpu\"}"),
      "not an array"));
}

TEST(Target, AnUnknownNameListsThePresets) {
  EXPECT_TRUE(failsWith(loadTarget("no-such-target"), "gpu, mobile, desktop"));
}

} // namespace
} // namespace snug::test
