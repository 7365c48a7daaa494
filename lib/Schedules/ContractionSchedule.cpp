//===- ContractionSchedule.cpp - Sums of products, in tiles ---------------===//

#include "Kernel/Tiles.h"

using namespace mlir;
using namespace snug;

Config RegisterTile::describe() const {
  Config config = {{"rows_go_down", rowsGoDown},
                   {"steps", stepsPerTrip},
                   {"down", down},
                   {"across", across},
                   {"teams_down", lanesDown},
                   {"teams_across", lanesAcross},
                   {"team_size", teamSize}};
  if (isInterleaved)
    config["interleaved"] = 1;
  return config;
}

Config SharedTile::describe() const {
  return {{"square", size}, {"depth", depth}, {"own", ownSize}};
}

static RegisterTile readRegisterTile(const ContractionSpace &space,
                                     const Target &target,
                                     ConfigReader &config) {
  RegisterTile tile;
  tile.rowsGoDown = config.read("rows_go_down", {.most = 1, .least = 0});
  tile.stepsPerTrip = config.read("steps", {RegisterTile::maxSteps});
  tile.down = config.read(
      "down", {std::min(tile.getDown(space).size, RegisterTile::maxDown)});
  tile.across =
      config.read("across", {std::min<int64_t>(tile.getAcross(space).size, 8)});
  tile.lanesDown = config.read("teams_down", {target.maxInvocations});
  tile.lanesAcross = config.read("teams_across", {target.maxInvocations});
  if (config.has("interleaved"))
    tile.isInterleaved =
        config.read("interleaved", {.most = tile.across * tile.lanesAcross <=
                                            tile.getAcross(space).size,
                                    .least = 0});
  tile.teamSize = config.read("team_size",
                              {.most = target.maxInvocations,
                               .isPowerOfTwo = true,
                               .divides = space.stepCount / tile.stepsPerTrip});
  return tile;
}

static SharedTile readSharedTile(ConfigReader &config) {
  SharedTile tile{};
  tile.ownSize =
      config.read("own", {.most = 8, .least = 4, .isPowerOfTwo = true});
  tile.size =
      config.read("square", {.most = 128, .least = 16, .isPowerOfTwo = true});
  // Each invocation stages whole vectors, and all stage equally many.
  int64_t leastDepth =
      std::max<int64_t>(4 * tile.getInvocations() / tile.size, 4);
  tile.depth = config.read(
      "depth", {.most = 32, .least = leastDepth, .isPowerOfTwo = true});
  return tile;
}

namespace {
struct ContractionRules : ScheduleRules {
  Fit rate(linalg::GenericOp op, const Target &target) const override {
    return matchForTiles(op, target) ? Fit::Tiled : Fit::None;
  }

  FusionRules getFusionRules() const override { return {.isTiled = true}; }

  bool suits(Block &body, const Target &target) const override {
    SmallVector<linalg::GenericOp> reductions = getReductions(body);
    return reductions.size() == 1 && Contraction::match(reductions.front()) &&
           followsLastReduction(body);
  }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    ContractionSpace space(kernel.getBody().front(), target);
    if (target.tiling != Tiling::Cpu)
      return listGpuTiles(space, target);
    SmallVector<ConfigCandidate> tiles = listInterleavedTiles(space, target);
    return tiles.empty() ? listCpuTiles(space, target) : tiles;
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    ContractionTerms terms(kernel);
    if (config.has("square"))
      buildSharedTiles(terms, readSharedTile(config));
    else
      buildRegisterTiles(
          terms, readRegisterTile(terms, kernel.builder.getTarget(), config));
  }
};
} // namespace

const ScheduleRules &snug::getContractionRules() {
  static const ContractionRules rules;
  return rules;
}
