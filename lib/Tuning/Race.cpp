//===- Race.cpp - Tell the fastest of a few from noise --------------------===//
// Other work on a machine comes and goes, so runners are compared within each
// round. A gap that is wide in every round decides early. A narrow one must
// hold in all rounds but one, and also between the best times, since noise only
// ever adds time.
//===----------------------------------------------------------------------===//

#include "Race.h"

#include "snug/Support/Try.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace snug::tuning {
namespace {

constexpr size_t leastRounds = 3, mostRounds = 9;
constexpr double narrowGap = 1.05, wideGap = 1.25;

using Samples = std::vector<Sample>;

double getBest(const Samples &samples, double Sample::*clock) {
  return std::ranges::min(samples, {}, clock).*clock;
}

/// How many times as fast as `other` a runner was in each round that both ran,
/// from least to most.
std::vector<double> listSpeedups(const Samples &own, const Samples &other) {
  std::vector<double> speedups(std::min(own.size(), other.size()));
  for (size_t round = 0; round < speedups.size(); ++round)
    speedups[round] = other[round].seconds / own[round].seconds;
  std::ranges::sort(speedups);
  return speedups;
}

double getSpeedup(const Samples &own, const Samples &other) {
  std::vector<double> speedups = listSpeedups(own, other);
  return speedups[speedups.size() / 2];
}

bool beats(const Samples &own, const Samples &other) {
  std::vector<double> speedups = listSpeedups(own, other);
  size_t forgiven = speedups.size() == mostRounds;
  // On a CPU device, less work in all is no gain if fewer threads share it.
  return speedups[forgiven] > 1 && getSpeedup(own, other) >= narrowGap &&
         getBest(own, &Sample::seconds) * narrowGap <=
             getBest(other, &Sample::seconds) &&
         getBest(own, &Sample::wallSeconds) <=
             getBest(other, &Sample::wallSeconds);
}

} // namespace

Result<Winner> race(size_t runnerCount,
                    const std::function<Result<Sample>(size_t)> &measure) {
  std::vector<Samples> samples(runnerCount);
  std::vector<size_t> running(runnerCount);
  std::iota(running.begin(), running.end(), 0);
  for (size_t round = 1; round <= mostRounds && running.size() > 1; ++round) {
    for (size_t runner : running) {
      SNUG_TRY_LET(sample, measure(runner));
      samples[runner].push_back(sample);
    }
    // So that none always follows the same other.
    std::ranges::reverse(running);
    if (round < leastRounds)
      continue;
    std::erase_if(running, [&, rivals = running](size_t runner) {
      return std::ranges::any_of(rivals, [&](size_t rival) {
        // A runner that cannot win shields none from those that can.
        return (rival == 0 || beats(samples[rival], samples[0])) &&
               listSpeedups(samples[rival], samples[runner]).front() >=
                   (rival == 0 ? 1 : wideGap) &&
               rival != runner;
      });
    });
  }
  Winner winner;
  for (size_t runner : running)
    if (runner != 0 && beats(samples[runner], samples[0]) &&
        (winner.runner == 0 ||
         getSpeedup(samples[runner], samples[winner.runner]) > 1))
      winner = {runner, getSpeedup(samples[runner], samples[0])};
  return winner;
}

} // namespace snug::tuning
