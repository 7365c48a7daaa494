//===- Traffic.cpp - What a call copies and computes ----------------------===//

#include "snug/Format/Traffic.h"

#include "snug/Format/DeviceBytes.h"

namespace snug::format {

void forEachRun(const Entry &entry,
                const std::function<void(const Command &, double)> &visit) {
  struct Scope {
    size_t end;
    double runs;
  };
  std::vector<Scope> scopes = {{entry.commands.size(), 1}};
  for (size_t position = 0; position < entry.commands.size(); ++position) {
    while (scopes.back().end == position)
      scopes.pop_back();
    const Command &command = entry.commands[position];
    visit(command, scopes.back().runs);
    if (const auto *repeat = std::get_if<Repeat>(&command))
      scopes.push_back(
          {position + 1 + repeat->length,
           std::min(scopes.back().runs * double(repeat->count), 0x1p64)});
  }
}

Traffic measureTraffic(const Entry &entry) {
  Traffic traffic;
  forEachRun(entry, [&](const Command &command, double runs) {
    if (const auto *dispatch = std::get_if<Dispatch>(&command))
      traffic.work += runs * double(dispatch->work);
    else if (const auto *upload = std::get_if<Upload>(&command))
      traffic.copiedBytes += runs * double(getUploadedBytes(*upload));
    else if (const auto *rows = std::get_if<UploadRows>(&command))
      traffic.copiedBytes += runs * double(getUploadedBytes(*rows));
    else if (const auto *copy = std::get_if<SpillCopy>(&command))
      traffic.copiedBytes += runs * double(getCopiedBytes(*copy));
  });
  return traffic;
}

} // namespace snug::format
