//===- Statistics.cpp - What a driver makes of each kernel ----------------===//

#include "snug/Runtime/Statistics.h"

#include "Pipeline.h"
#include "Requirements.h"
#include "Spirv.h"
#include "snug/Format/Reader.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <cctype>

namespace snug::runtime {
namespace {

Statistic readStatistic(const VkPipelineExecutableStatisticKHR &given) {
  switch (given.format) {
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
    return {given.name, given.value.b32 != VK_FALSE};
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR:
    return {given.name, given.value.i64};
  case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR:
    return {given.name, given.value.f64};
  default:
    return {given.name, given.value.u64};
  }
}

/// Of the pipeline's first executable; a compute pipeline seldom has another.
Result<std::vector<Statistic>> readStatistics(const Context &context,
                                              VkPipeline pipeline) {
  constexpr const char *countName = "vkGetPipelineExecutablePropertiesKHR";
  constexpr const char *readName = "vkGetPipelineExecutableStatisticsKHR";
  auto count = reinterpret_cast<PFN_vkGetPipelineExecutablePropertiesKHR>(
      context.findFunction(countName));
  auto read = reinterpret_cast<PFN_vkGetPipelineExecutableStatisticsKHR>(
      context.findFunction(readName));
  if (!count || !read)
    return Error{std::string("the driver lacks ") + readName,
                 ErrorKind::Unsupported};
  VkPipelineInfoKHR whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR,
                          .pipeline = pipeline};
  uint32_t executableCount = 0;
  SNUG_TRY(check(count(context.getDevice(), &whole, &executableCount, nullptr),
                 countName));
  std::vector<Statistic> statistics;
  if (executableCount == 0)
    return statistics;

  VkPipelineExecutableInfoKHR first{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
      .pipeline = pipeline};
  auto query = [&](uint32_t *size, VkPipelineExecutableStatisticKHR *items) {
    for (uint32_t index = 0; items && index < *size; ++index)
      items[index].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
    return read(context.getDevice(), &first, size, items);
  };
  SNUG_TRY_LET(all,
               enumerate<VkPipelineExecutableStatisticKHR>(readName, query));
  for (const VkPipelineExecutableStatisticKHR &each : all)
    statistics.push_back(readStatistic(each));
  return statistics;
}

/// The sum of the counts that have one of `names`, which are in lower case.
std::optional<uint64_t>
sumNamed(const std::vector<Statistic> &reported,
         std::initializer_list<std::string_view> names) {
  std::optional<uint64_t> sum;
  for (auto [name, value] : reported) {
    std::ranges::transform(name, name.begin(),
                           [](unsigned char c) { return std::tolower(c); });
    if (std::ranges::count(names, name) != 0)
      sum = sum.value_or(0) +
            std::visit([](auto each) { return uint64_t(each); }, value);
  }
  return sum;
}

} // namespace

Result<ProgramStatistics>
gatherStatistics(const std::string &path, const std::string &selector,
                 std::function<void(const char *)> onValidationMessage) {
  SNUG_TRY_LET(file, format::Reader::open(path));
  Context context;
  SNUG_TRY(context.open({.selector = selector,
                         .onValidationMessage = std::move(onValidationMessage),
                         .capturesStatistics = true}));
  SNUG_TRY(checkRequirements(file.getProgram(), context.getTarget()));
  ProgramStatistics program{context.getTarget().name};
  for (const format::Kernel &kernel : file.getProgram().kernels) {
    SNUG_TRY_LET(
        built, Pipeline::create(context, kernel, VK_NULL_HANDLE,
                                VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR));
    SNUG_TRY_LET(reported, readStatistics(context, built.pipeline.get()));
    uint64_t atomics = 0;
    spirv::forEachInstruction(kernel.spirv, [&](spirv::Instruction each) {
      atomics += each.isAtomic() ? 1 : 0;
    });
    program.kernels.push_back({kernel.name, atomics, std::move(reported)});
  }
  return program;
}

// Vulkan leaves the names to each driver. These are Mesa's. Spills to other
// registers cost no memory, and are left out where they have their own count.
StatisticsSummary summarize(const std::vector<Statistic> &reported) {
  return {
      sumNamed(reported, {"vgprs", "number of gprs", "registers used", "gprs"}),
      sumNamed(reported, {"instructions", "instruction count"}),
      sumNamed(reported, {"spilled vgprs", "spilled sgprs", "spills to memory",
                          "stp count", "spills", "spill count"}),
      sumNamed(reported,
               {"scratch size", "slm size", "scratch", "scratch memory size"})};
}

} // namespace snug::runtime
