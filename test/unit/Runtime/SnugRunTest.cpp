//===- SnugRunTest.cpp - snug-run, as a user runs it ----------------------===//

#include "Programs.h"
#include "Testing.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/TensorIO/Npy.h"

#include <algorithm>
#include <regex>

#ifndef _WIN32
#include <dlfcn.h>
#include <sys/wait.h>
#endif

namespace snug::test {
namespace {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

testing::AssertionResult passesSilently(const Outcome &outcome) {
  if (outcome.status == 0 && outcome.out.empty() && outcome.err.empty())
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << outcome.status << ": " << outcome.out << outcome.err;
}

testing::AssertionResult failsInOneLine(const Outcome &outcome,
                                        std::string_view cause) {
  if (outcome.status != 1 || std::ranges::count(outcome.err, '\n') != 1)
    return testing::AssertionFailure() << outcome.status << ": " << outcome.err;
  return contains(outcome.err, cause);
}

class SnugRun : public testing::Test {
protected:
  void SetUp() override {
    makeChain(3).write(scratch.path("m.snug"));
    save("x.npy", {1, 2, 3});
    save("main.npy", {2, 6, 10});
    save("twice.npy", {2, 4, 6});
  }

  void save(const std::string &name, const std::vector<float> &values) {
    ASSERT_TRUE(succeeds(
        format::writeNpy(scratch.path(name), {.shape = {values.size()},
                                              .bytes = copyBytes(values)})));
  }

  Outcome run(const std::string &arguments, const std::string &environment = "",
              const std::string &tool = SNUG_RUN_PATH) {
#ifdef _WIN32
    // Here, --validate would only report that the layer is missing.
    std::string command =
        "cd /d \"" + scratch.path("") + "\" && \"" + tool + "\" " +
        std::regex_replace(arguments, std::regex(" --validate"), "");
    int status = ::_wsystem(toPath(command + " >stdout 2>stderr").c_str());
#else
    std::string command = "cd '" + scratch.path("") + "' && " + environment +
                          " " SNUG_EMULATOR " '" + tool + "' " + arguments;
    // NOLINTNEXTLINE(bugprone-command-processor)
    int status = std::system((command + " >stdout 2>stderr").c_str());
    status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
#endif
    return {status, readText("stdout"), readText("stderr")};
  }

  std::string readText(const std::string &name) const {
    std::ostringstream text;
    text << std::ifstream(scratch.path(name)).rdbuf();
    return text.str();
  }

  Scratch scratch;
};

TEST_F(SnugRun, WritesResultsAndValidatesSilently) {
  EXPECT_TRUE(passesSilently(
      run("m.snug --input=x.npy --output r.npy --validate --poison")));
  EXPECT_EQ(readFile(scratch.path("r.npy")),
            readFile(scratch.path("main.npy")));
}

TEST_F(SnugRun, PreviewsResults) {
  EXPECT_EQ(run("--input x.npy m.snug --device=0").out,
            "result 0 of 'main': 3 f32 [2, 6, 10]\n");
}

TEST_F(SnugRun, GivesEachFlagToTheEntryBeforeIt) {
  EXPECT_TRUE(passesSilently(
      run("m.snug --entry=twice --input=x.npy --expect=twice.npy --validate "
          "--entry main --expect=main.npy --input=x.npy "
          "--entry=main --expect=main.npy")));
  EXPECT_TRUE(failsInOneLine(run("m.snug --input=x.npy --entry=main"),
                             "--input must come after the --entry"));
}

TEST_F(SnugRun, ComparesWithinTheTolerance) {
  std::string call = "m.snug --input=x.npy --expect=twice.npy";
  EXPECT_TRUE(passesSilently(run(call + " --tolerance=0.7")));
  EXPECT_TRUE(failsInOneLine(run(call + " --tolerance=0.6 --output=r.npy"),
                             "at [2], is 10 instead of 6"));
  EXPECT_EQ(readFile(scratch.path("r.npy")),
            readFile(scratch.path("main.npy")));
}

TEST_F(SnugRun, RepeatsACallWithADonatedInput) {
  Draft draft = makeChain(3);
  draft.program.entries[0].inputs[0].donated = true;
  draft.write(scratch.path("m.snug"));
  Outcome outcome = run("m.snug --input=x.npy --expect=main.npy --repeat=3");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.out, "ms over 3 calls"));
}

TEST_F(SnugRun, ExplainsBadInputInOneLine) {
  save("four.npy", {1, 2, 3, 4});
  scratch.write("cut.snug", readFile(scratch.path("m.snug")).substr(0, 5000));
  for (auto [arguments, cause] :
       std::initializer_list<std::pair<const char *, const char *>>{
           {"", "no .snug file"},
           {"absent.snug", "cannot open absent.snug"},
           {"x.npy", "not a .snug file"},
           {"cut.snug", "truncated"},
           {"m.snug --frobnicate", "--frobnicate"},
           {"m.snug --input", "--input"},
           {"m.snug", "'main' takes 1 input (3 f32), but got 0"},
           {"m.snug --entry=third", "among: main, twice"},
           {"m.snug --input=absent.npy", "cannot open absent.npy"},
           {"m.snug --input=four.npy", "four.npy: input 0 of 'main' is 3 f32 "
                                       "(NumPy's float32), not 4 float32"},
           {"m.snug --input=x.npy --expect=four.npy",
            "four.npy: result 0 of 'main' is 3 f32"},
           {"m.snug --input=x.npy --output=a --output=b", "has 1 result"},
           {"m.snug --input=x.npy --output=absent/r.npy",
            "cannot write absent/r.npy"},
           {"m.snug --input=x.npy --repeat=0", "positive count"},
           {"m.snug --input=x.npy --tolerance=nan", "--tolerance"},
           {"m.snug --input=x.npy --device=abacus",
            "no device matches 'abacus'"}})
    EXPECT_TRUE(failsInOneLine(run(arguments), cause)) << arguments;
}

TEST_F(SnugRun, TakesAnyUnicodePath) {
  std::filesystem::rename(scratch.path("m.snug"),
                          toPath(scratch.path("é😀.snug")));
  EXPECT_TRUE(passesSilently(run("é😀.snug --input=x.npy --output=犬.npy")));
  EXPECT_TRUE(failsInOneLine(run("é😀.snug --input=x.npy --output=é😀.snug"),
                             "would overwrite an input"));
  EXPECT_EQ(readFile(scratch.path("犬.npy")),
            readFile(scratch.path("main.npy")));
}

// These steer the loader of Linux.
#ifndef _WIN32
TEST_F(SnugRun, FindsTheLoaderUnderTheNamesOfAndroidAndMacOs) {
  Dl_info loader = {};
  ASSERT_TRUE(::dladdr(
      ::dlsym(::dlopen("libvulkan.so.1", RTLD_NOW), "vkCreateInstance"),
      &loader));
  // An empty file hides the system's of that name.
  scratch.write("libvulkan.so.1", "");
  for (const char *name :
       {"libvulkan.so", "libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    std::filesystem::copy_file(loader.dli_fname, scratch.path(name));
    EXPECT_TRUE(passesSilently(
        run("m.snug --input=x.npy --expect=main.npy", "LD_LIBRARY_PATH=.")))
        << name;
    scratch.write(name, "");
    EXPECT_TRUE(failsInOneLine(run("--describe", "LD_LIBRARY_PATH=."),
                               "no Vulkan loader (./libvulkan.so.1"));
  }
}

TEST_F(SnugRun, ExplainsAMissingDriverOrLayerInOneLine) {
  EXPECT_TRUE(failsInOneLine(
      run("--describe",
          "VK_DRIVER_FILES=absent.json VK_ICD_FILENAMES=absent.json"),
      "no Vulkan driver"));
  EXPECT_TRUE(
      failsInOneLine(run("--describe --validate", "VK_LAYER_PATH=absent"),
                     "VK_LAYER_KHRONOS_validation is not installed"));
}

TEST_F(SnugRun, FailsOnAValidationMessage) {
  Draft draft = makeChain(3);
  std::erase(draft.program.entries[0].commands,
             format::Command(format::Barrier{}));
  draft.write(scratch.path("m.snug"));
  Outcome outcome = run("m.snug --input=x.npy --validate");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(contains(outcome.err, "READ_AFTER_WRITE"));
}

TEST_F(SnugRun, AllocatesExactlyWhatItsDescriptionPredicts) {
  constexpr size_t count = 100001;
  Draft draft = makeChain(count);
  draft.write(scratch.path("m.snug"));
  save("x.npy", countUp(count));
  save("main.npy", countUp(count, 4));
  for (bool discrete : {false, true}) {
    std::string layer =
        "VK_ADD_LAYER_PATH='" SNUG_LAYERS_DIR
        "':$VK_ADD_LAYER_PATH VK_INSTANCE_LAYERS=VK_LAYER_SNUG_count_memory "
        "SNUG_COUNT_MEMORY_FILE=count SNUG_FAKE_DISCRETE=" +
        std::to_string(discrete);
    Target target = require(
        loadTarget(scratch.write("target.json", run("--describe", layer).out)));
    EXPECT_FALSE(discrete && target.unifiedMemory);
    std::string planned =
        std::to_string(format::getDeviceBytes(draft.program, target)) + "\n";
    Outcome outcome = run("m.snug --input=x.npy --expect=main.npy "
                          "--tolerance=0 --stats --validate",
                          layer);
    EXPECT_EQ(outcome.err, "");
    EXPECT_EQ(outcome.out, "allocated_bytes: " + planned);
    EXPECT_EQ(readFile(scratch.path("count")), planned);
  }
}
#endif

TEST_F(SnugRun, ReadsStopsAndCarriesStateBetweenRuns) {
  makeSample().write(scratch.path("m.snug"));
  save("x.npy", {1, 1});
  save("sum.npy", {15, 28});
  save("second.npy", {41, 73});
  std::string call = "m.snug --validate --poison --entry=step --input=x.npy ";
  EXPECT_TRUE(passesSilently(run(call + "--read=sum=r.npy --save-state=s")));
  EXPECT_EQ(readFile(scratch.path("r.npy")), readFile(scratch.path("sum.npy")));
  EXPECT_TRUE(passesSilently(
      run(call + "--load-state=s --save-state=s --expect=second.npy")));
  EXPECT_EQ(run(call + "--until=g").out, "'g' of 'step': 2 f32 [5, 8]\n");
  for (auto [arguments, cause] :
       std::initializer_list<std::pair<const char *, const char *>>{
           {"--read=h", "NAME=F.npy"},
           {"--read=q=r.npy", "'q' is neither exposed by 'step' (h, g, total) "
                              "nor a state (sum, bias)"},
           {"--read=scale=r.npy", "state 'scale' is frozen"},
           {"--until=h --read=g=r.npy", "the call stopped at 'h'"},
           {"--until=h --output=r.npy", "has no results when it stops"},
           {"--until=h --until=g", "only one --until"},
           {"--until=total", "snug-compile --until=total"},
           {"--load-state=x.npy", "x.npy"},
           {"--save-state=absent/s", "cannot write absent/s"}})
    EXPECT_TRUE(failsInOneLine(run(call + arguments), cause)) << arguments;
}

TEST_F(SnugRun, TakesConstantsFromABase) {
  Draft draft = makeChain(3);
  draft.makeConstantsExternal();
  draft.write(scratch.path("added.snug"));
  std::string call = "added.snug --input=x.npy --expect=main.npy --validate";
  EXPECT_TRUE(passesSilently(run("--share-with m.snug " + call)));
  EXPECT_TRUE(failsInOneLine(run(call), "constant 'w0' is not on the device"));
}

TEST_F(SnugRun, ConvertsInputsAndKeepsAPipelineCache) {
  auto saveDoubles = [&](const std::vector<double> &values) {
    return succeeds(format::writeNpy(
        scratch.path("x.npy"),
        {{format::NumberKind::Float, 8}, {3}, copyBytes(values)}));
  };
  ASSERT_TRUE(saveDoubles({1, 2, 3}));
  EXPECT_TRUE(passesSilently(
      run("m.snug --input=x.npy --expect=main.npy --pipeline-cache=cache")));
  EXPECT_NE(readFile(scratch.path("cache")), "");
  ASSERT_TRUE(saveDoubles({1, 2, 1e300}));
  EXPECT_TRUE(failsInOneLine(run("m.snug --input=x.npy"),
                             "cannot hold 1e+300 (element 2)"));
}

TEST_F(SnugRun, TheCExampleClassifiesAnImage) {
  Draft draft = makeChain(6);
  std::swap(draft.program.entries[Main], draft.program.entries[Twice]);
  draft.program.entries[0].inputs[0].shape = {1, 3, 1, 2};
  draft.write(scratch.path("m.snug"));
  // The scores are the planes, and the brightest is the first pixel's blue.
  scratch.write("a.ppm", "P6\n2 1\n255\n  ~   ");
  EXPECT_EQ(run("m.snug a.ppm", "", SNUG_CLASSIFY_PATH).out, "class 4\n");
  EXPECT_TRUE(failsInOneLine(run("a.ppm a.ppm", "", SNUG_CLASSIFY_PATH),
                             "not a .snug file"));
}

TEST_F(SnugRun, TakesRunTimeSizesFromTheArrays) {
  makeSized(4, 5).write(scratch.path("m.snug"));
  auto saveMatrix = [&](const char *name, uint64_t rows, uint64_t columns,
                        float step) {
    return succeeds(
        format::writeNpy(scratch.path(name),
                         {.shape = {rows, columns},
                          .bytes = copyBytes(countUp(rows * columns, step))}));
  };
  ASSERT_TRUE(saveMatrix("a.npy", 3, 2, 1) && saveMatrix("b.npy", 5, 2, 1) &&
              saveMatrix("r.npy", 2, 2, 4));
  ASSERT_TRUE(succeeds(format::writeNpy(
      scratch.path("k.npy"),
      {{format::NumberKind::Signed, 4}, {1}, copyBytes(std::vector{2})})));
  std::string call = "m.snug --input=a.npy --input=a.npy --input=k.npy";
  EXPECT_TRUE(
      passesSilently(run(call + " --expect=r.npy --validate --poison")));
  EXPECT_TRUE(
      contains(run(call).out, "result 0 of 'main': 2x2 f32 [0, 4, 8, 12]"));
  EXPECT_TRUE(failsInOneLine(run(call + " --expect=a.npy"),
                             "its shape is 2x2, not 3x2"));
  EXPECT_TRUE(
      failsInOneLine(run("m.snug --input=a.npy --input=x.npy --input=k.npy"),
                     "x.npy: input 1 of 'main' is {r}x{c} f32, not 3 float32"));
  EXPECT_TRUE(failsInOneLine(
      run("m.snug --input=b.npy --input=a.npy --input=k.npy"),
      "b.npy: input 0 of 'main': size 'r' is 5, outside its range 0..4"));
}

TEST_F(SnugRun, ShowsRunTimeSizes) {
  makeSized(4, 5).write(scratch.path("m.snug"));
  std::string text = run("m.snug --info").out;
  EXPECT_TRUE(contains(text, "size \"c\": 1..5\n"));
  EXPECT_TRUE(contains(text, "size \"kept\": 0..4, from data\n"));
  EXPECT_TRUE(contains(text, "\"twice\": {kept}x{c} f32, at most 4x5\n"));
  std::string json = run("m.snug --info=json").out;
  std::erase_if(json, [](char each) { return each == ' ' || each == '\n'; });
  EXPECT_TRUE(contains(json, R"("shape":[4,5],"sizes":["r","c"])"));
  EXPECT_TRUE(
      contains(json, R"({"name":"c","lower":1,"upper":5,"from_data":false})"));
}

TEST_F(SnugRun, HasHelp) {
  Outcome outcome = run("--help");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.out, "--expect F.npy"));
}

} // namespace
} // namespace snug::test
