//===- TuningTest.cpp - Judging candidates by their values and times ------===//

#include "../../../lib/Tuning/Race.h"
#include "../Format/Testing.h"
#include "snug/Driver/Compile.h"
#include "snug/Tuning/Tuner.h"

#include <random>

using namespace snug;
using namespace snug::tuning;

namespace {

/// Runner `i` takes `seconds[i]`, times what `noise` gives for each sample.
Winner raceWith(const std::vector<double> &seconds,
                const std::function<double()> &noise) {
  return *race(seconds.size(), [&](size_t runner) {
    double taken = seconds[runner] * noise();
    return Sample{taken, taken};
  });
}

double noNoise() { return 1; }

TEST(Race, PicksTheFastest) {
  Winner winner = raceWith({1, 0.8, 0.5, 0.55}, noNoise);
  EXPECT_EQ(winner.runner, 2);
  EXPECT_DOUBLE_EQ(winner.speedup, 2);
}

TEST(Race, KeepsTheDefaultForASmallGain) {
  EXPECT_EQ(raceWith({1, 0.96}, noNoise).runner, 0);
  EXPECT_EQ(raceWith({1, 0.94}, noNoise).runner, 1);
}

TEST(Race, EndsEarlyOnAWideGap) {
  int samples = 0;
  raceWith({1, 0.5, 2}, [&] { return ++samples, 1.0; });
  EXPECT_EQ(samples, 9);
}

TEST(Race, SeesThroughNoise) {
  // A loaded machine adds up to a half to any sample.
  auto countWins = [](double seconds) {
    int wins = 0;
    for (unsigned seed = 0; seed < 1000; ++seed) {
      std::mt19937 random(seed);
      wins += raceWith({1, seconds, seconds, seconds}, [&] {
                return 1 + double(random() % 500) / 1000;
              }).runner != 0;
    }
    return wins;
  };
  EXPECT_LE(countWins(1.1), 5);
  EXPECT_GE(countWins(0.7), 990);
}

TEST(Race, RefusesLessWorkThatTakesLonger) {
  Result<Winner> winner = race(2, [](size_t runner) {
    return runner == 0 ? Sample{8, 1} : Sample{4, 4};
  });
  EXPECT_EQ(winner->runner, 0);
}

struct Faults : testing::Test {
  /// Of a product, and then `op` of each of its elements.
  Candidates listCandidates(const std::string &op) {
    std::string model = R"(
      !t = tensor<64x64xf32>
      func.func @main(%x: !t, %y: !t) -> !t {
        %zeros = arith.constant dense<0.0> : !t
        %p = linalg.matmul ins(%x, %y : !t, !t) outs(%zeros : !t) -> !t
        %r = )" + op + R"( %p : !t
        return %r : !t
      })";
    CompileOptions options = {.inputPaths = {scratch.write("m.mlir", model)},
                              .outputPath = scratch.path("m.snug"),
                              .candidatesPath = scratch.path(op + ".snug")};
    EXPECT_TRUE(compile(options, llvm::errs()));
    Candidates candidates = *loadCandidates(options.candidatesPath);
    candidates.kernels.at(0).configs.resize(2);
    return candidates;
  }

  /// Tunes with a second candidate that `spoil` has changed. Gives warnings.
  std::string tuneSpoilt(const std::string &op,
                         const std::function<void(format::Program &)> &spoil) {
    Candidates candidates = listCandidates(op);
    candidates.build = [&, build = candidates.build](size_t, size_t config) {
      std::optional<format::Program> program = build(0, config);
      if (config != 0)
        spoil(*program);
      return program;
    };
    std::string warnings;
    Result<Tuning> tuning =
        tune(candidates, {.warn = [&](const auto &text) { warnings += text; },
                          .onProgress = [](double, const auto &) {}});
    const TunableKernel &kernel = candidates.kernels[0];
    if (!warnings.empty())
      EXPECT_EQ(tuning->choices.at(kernel.key).config, kernel.configs[0]);
    return warnings;
  }

  test::Scratch scratch;
};

TEST_F(Faults, NoneInAnHonestCandidate) {
  EXPECT_EQ(tuneSpoilt("math.absf", [](format::Program &) {}), "");
}

TEST_F(Faults, OtherValues) {
  format::Program other = *listCandidates("arith.negf").build(0, 1);
  EXPECT_NE(tuneSpoilt("math.absf", [&](auto &program) { program = other; })
                .find("gave other values"),
            std::string::npos);
}

/// It would be the fastest, and the arena holds the default's results.
TEST_F(Faults, ACandidateThatWritesNothing) {
  std::string warnings = tuneSpoilt("math.absf", [](format::Program &program) {
    std::get<format::Dispatch>(program.entries[0].commands[0]).workgroups = {};
  });
  EXPECT_NE(warnings.find("gave other values"), std::string::npos);
}

} // namespace
