//===- StripRegion.cpp - Steps that run strip by strip together -----------===//

#include "StripRegion.h"

#include <numeric>

using namespace mlir;
using namespace snug;
using namespace snug::budget;

constexpr size_t maxMembers = 512;
/// A loop uploads a constant whole in each trip, even to read a few rows of it.
constexpr int64_t maxMovingConstantBytes = 64 << 10;
constexpr int64_t maxDenominator = 64;
/// Rates are quotients of small numbers, but in floating point.
constexpr double rateSlack = 1e-6;

static int64_t roundUpRows(double rows) {
  return int64_t(std::ceil(rows - rateSlack));
}
static int64_t roundDownRows(double rows) {
  return int64_t(std::floor(rows + rateSlack));
}

namespace {
class RegionFormer {
public:
  RegionFormer(const Lives &lives, int first, int last)
      : lives(lives), graph(lives.graph), region{first, last},
        members(region.members) {}

  /// Finds the members, and joins each to its sources.
  bool collect() {
    SetVector<int> steps;
    for (int step = region.first; step <= region.last; ++step)
      if (graph.steps[step].kind == Step::Fixed ||
          !isRecomputed(graph.steps[step].results.front()))
        steps.insert(step);
    for (size_t next = 0; next < steps.size() && next <= maxMembers; ++next)
      for (int input : graph.steps[steps[next]].inputs)
        if (isRecomputed(input))
          steps.insert(graph.data[input].producer);
    if (steps.size() > maxMembers)
      return false;
    SmallVector<int> order = steps.takeVector();
    llvm::sort(order);
    for (int step : order) {
      Member &member = members.emplace_back(Member{step});
      member.isResult =
          llvm::any_of(graph.steps[step].results, [&](int result) {
            return !isRecomputed(result) &&
                   lives.lives[result].last > region.last;
          });
    }
    link();
    return true;
  }

  /// Starts from the last member. Other members that nothing here reads follow
  /// one of their sources.
  bool cut(int dim) {
    Member &seed = members.back();
    if (!graph.steps[seed.step].getAccesses(dim))
      return false;
    seed.dim = dim;
    propagate(/*settlesAll=*/false);
    for (Member &member : members)
      if (member.isWhole())
        follow(member);
    propagate(/*settlesAll=*/true);
    std::ranges::stable_partition(members, &Member::isWhole);
    link();
    return llvm::none_of(members, [&](const Member &member) {
      return !member.isWhole() && isJoinedEarlier(member);
    });
  }

  StripRegion finish(const Target &target) && {
    region.heldBytes = lives.countHeldBytes(region.first, region.last);
    for (const Member &member : members) {
      if (member.isWhole())
        continue;
      int64_t denominator = findDenominator(member.rate);
      region.unitRows =
          std::lcm(region.unitRows, std::max<int64_t>(denominator, 1));
      region.mayLoop &= denominator != 0 && suitsLoop(member, target);
    }
    return std::move(region);
  }

private:
  bool isRecomputed(int datum) const {
    return lives.lives[datum].storage == Storage::Recomputed;
  }

  void link() {
    llvm::SmallDenseMap<int, int, 32> positions;
    for (auto [position, member] : llvm::enumerate(members)) {
      member.sources.clear();
      member.lastReader = absent;
      for (int input : graph.steps[member.step].inputs) {
        int source = positions.lookup_or(graph.data[input].producer, absent);
        member.sources.push_back(source);
        if (source != absent)
          members[source].lastReader = int(position);
      }
      positions[member.step] = int(position);
    }
  }

  ArrayRef<Access> getAccesses(const Member &member) const {
    return *graph.steps[member.step].getAccesses(member.dim);
  }

  /// From readers to sources. One that they do not agree on is whole.
  void propagate(bool settlesAll) {
    struct Wish {
      int dim = absent;
      double rate = 0;
      int64_t lead = INT64_MIN, trail = INT64_MAX;
      bool isWhole = false;
    };
    std::vector<Wish> wishes(members.size());
    for (auto [member, wish] :
         llvm::reverse(llvm::zip_equal(members, wishes))) {
      if (member.lastReader != absent) {
        bool isCut = !wish.isWhole && wish.dim != absent &&
                     graph.steps[member.step].getAccesses(wish.dim);
        member.dim = isCut ? wish.dim : absent;
        member.rate = wish.rate;
        member.lead = isCut ? wish.lead : 0;
        member.keptRows =
            isCut ? std::max<int64_t>(wish.lead - wish.trail, 0) : 0;
      }
      if (member.isWhole() && !settlesAll)
        continue;
      for (auto [input, source] : llvm::enumerate(member.sources)) {
        if (source == absent)
          continue;
        Access access =
            member.isWhole() ? Access() : getAccesses(member)[input];
        Wish &wanted = wishes[source];
        double rate = member.rate * access.rate;
        wanted.isWhole |= access.dim == absent ||
                          (wanted.dim != absent &&
                           (wanted.dim != access.dim ||
                            std::abs(wanted.rate - rate) > rate * rateSlack));
        wanted.dim = access.dim;
        wanted.rate = rate;
        double lead = double(member.lead) * access.rate;
        wanted.lead = std::max(wanted.lead, roundUpRows(lead + access.after));
        wanted.trail =
            std::min(wanted.trail, roundDownRows(lead + access.before));
      }
    }
  }

  /// Gives `member` a dimension along which it reads its cut sources in order,
  /// and as many rows as they allow.
  void follow(Member &member) {
    Step &step = graph.steps[member.step];
    for (size_t dim :
         llvm::seq(graph.getResult(member.step).whole.sizes.size())) {
      Member guess{.dim = int(dim), .lead = INT64_MAX};
      bool follows =
          llvm::all_of(llvm::enumerate(member.sources), [&](auto each) {
            auto [input, source] = each;
            if (source == absent || members[source].isWhole())
              return true;
            const Member &made = members[source];
            const auto &accesses = step.getAccesses(dim);
            if (!accesses || (*accesses)[input].dim != made.dim)
              return false;
            const Access &access = (*accesses)[input];
            guess.rate = made.rate / access.rate;
            guess.lead = std::min(
                guess.lead, roundDownRows((double(made.lead) - access.after) /
                                          access.rate));
            return true;
          });
      if (follows && guess.lead != INT64_MAX) {
        std::tie(member.dim, member.rate, member.lead) =
            std::tie(guess.dim, guess.rate, guess.lead);
        return;
      }
    }
  }

  /// Whether earlier regions have begun to write into this assembly.
  bool isJoinedEarlier(const Member &member) const {
    const Step &step = graph.steps[member.step];
    return step.kind == Step::Assembly &&
           llvm::any_of(llvm::zip_equal(step.inputs, member.sources),
                        [&](auto each) {
                          auto [input, source] = each;
                          return source == absent &&
                                 graph.data[input].viewed == absent &&
                                 lives.lives[input].home != input;
                        });
  }

  /// 0 if it has no small one.
  static int64_t findDenominator(double rate) {
    auto isWholeNumber = [](double number) {
      return roundUpRows(number) == roundDownRows(number);
    };
    if (isWholeNumber(1 / rate))
      return roundUpRows(1 / rate);
    for (int64_t denominator = 1; denominator <= maxDenominator; ++denominator)
      if (isWholeNumber(rate * double(denominator)))
        return denominator;
    return 0;
  }

  /// A loop binds the tensors that it moves through whole, and its result is a
  /// buffer of its own.
  bool suitsLoop(const Member &member, const Target &target) const {
    const Step &step = graph.steps[member.step];
    auto isTooLarge = [&](int number) {
      const Datum &datum = graph.data[number];
      return lives.lives[number].storage == Storage::Held &&
             datum.sizeBytes > (datum.constant == absent
                                    ? int64_t(target.maxBindingBytes)
                                    : maxMovingConstantBytes);
    };
    int result = step.results.front();
    if (member.isResult &&
        (isTooLarge(result) || lives.lives[result].home != result))
      return false;
    for (auto [input, source, access] :
         llvm::zip_equal(step.inputs, member.sources, getAccesses(member)))
      if (access.moves && (source == absent || members[source].isWhole()) &&
          isTooLarge(input))
        return false;
    return true;
  }

  const Lives &lives;
  StepGraph &graph;
  StripRegion region;
  std::vector<Member> &members;
};
} // namespace

std::optional<StripRegion> budget::formRegion(const ModuleGraph &module,
                                              const Lives &lives, int first,
                                              int last, int dim) {
  RegionFormer former(lives, first, last);
  if (!former.collect() || (dim != absent && !former.cut(dim)))
    return std::nullopt;
  return std::move(former).finish(module.target);
}
