//===- Lookup.cpp - Find a program's parts by name or position ------------===//

#include "Lookup.h"

#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::runtime {
namespace {

constexpr std::array<const char *, 4> roleNames = {"input", "result",
                                                   "exposed value", "state"};

std::string quote(std::string_view name) {
  return "'" + std::string(name) + "'";
}

template <typename Item>
std::optional<uint32_t> findNamed(const std::vector<Item> &items,
                                  std::string_view name) {
  auto found = std::ranges::find(items, name, &Item::name);
  if (found == items.end())
    return std::nullopt;
  return found - items.begin();
}

/// A model may have hundreds of states, so only the first few are shown.
template <typename Item>
std::string listNames(const std::vector<Item> &items, size_t shownCount = 8) {
  std::string names;
  for (size_t index = 0; index < std::min(items.size(), shownCount); ++index)
    names += (index ? ", " : "") + items[index].name;
  return items.empty() ? "none"
                       : names + (items.size() > shownCount ? ", ..." : "");
}

Status checkNotFrozen(const format::Program &program, std::string_view name) {
  if (std::ranges::find(program.frozenStates, name) ==
      program.frozenStates.end())
    return {};
  return Error{"state " + quote(name) +
               " is frozen; compile without --freeze to read or write it"};
}

} // namespace

Result<const format::Entry *> getEntry(const format::Program &program,
                                       uint32_t entry) {
  if (entry >= program.entries.size())
    return Error{"there is no entry point " + std::to_string(entry)};
  return &program.entries[entry];
}

Result<NamedTensor> getTensor(const format::Program &program, TensorId id) {
  if (id.role > Role::State)
    return Error{"there is no role " +
                 std::to_string(static_cast<uint32_t>(id.role))};
  if (id.role == Role::State) {
    if (id.index >= program.states.size())
      return Error{"there is no state " + std::to_string(id.index)};
    const format::State &state = program.states[id.index];
    return NamedTensor{state.name.c_str(), &state.getSeen()};
  }
  SNUG_TRY_LET(entry, getEntry(program, id.entry));
  if (id.role == Role::Input && id.index < entry->inputs.size())
    return NamedTensor{entry->inputs[id.index].name.c_str(),
                       &entry->inputs[id.index]};
  if (id.role == Role::Result && id.index < entry->results.size())
    return NamedTensor{entry->results[id.index].name.c_str(),
                       &entry->results[id.index]};
  if (id.role == Role::Exposed && id.index < entry->exposed.size()) {
    const format::Exposed &exposed = entry->exposed[id.index];
    return NamedTensor{exposed.name.c_str(), &exposed.tensor};
  }
  return Error{quote(entry->name) + " has no " +
               roleNames[static_cast<size_t>(id.role)] + " " +
               std::to_string(id.index)};
}

std::string describeTensor(const format::Program &program, TensorId id) {
  std::string role = std::string(roleNames[static_cast<size_t>(id.role)]) + " ";
  if (id.role == Role::State)
    return role + quote(program.states[id.index].name);
  const format::Entry &entry = program.entries[id.entry];
  return role +
         (id.role == Role::Exposed ? quote(entry.exposed[id.index].name)
                                   : std::to_string(id.index)) +
         " of " + quote(entry.name);
}

Result<uint32_t> findEntry(const format::Program &program,
                           std::optional<std::string_view> name) {
  if (program.entries.empty())
    return Error{"the program has no entry points"};
  if (!name && program.entries.size() == 1)
    return 0U;
  if (std::optional<uint32_t> found =
          findNamed(program.entries, name.value_or("main")))
    return *found;
  return Error{
      "there is no entry point " + quote(name.value_or("main")) +
      "; choose among: " + listNames(program.entries, program.entries.size())};
}

Result<uint32_t> findState(const format::Program &program,
                           std::string_view name) {
  if (std::optional<uint32_t> found = findNamed(program.states, name))
    return *found;
  SNUG_TRY(checkNotFrozen(program, name));
  return Error{"there is no state " + quote(name) +
               "; the program has: " + listNames(program.states)};
}

Result<TensorId> findTensor(const format::Program &program, uint32_t entry,
                            std::string_view name) {
  SNUG_TRY_LET(owner, getEntry(program, entry));
  if (std::optional<uint32_t> found = findNamed(owner->exposed, name))
    return TensorId{Role::Exposed, entry, *found};
  if (std::optional<uint32_t> found = findNamed(program.states, name))
    return TensorId{Role::State, 0, *found};
  for (auto [role, tensors] : {std::pair(Role::Input, &owner->inputs),
                               std::pair(Role::Result, &owner->results)})
    if (std::optional<uint32_t> found = findNamed(*tensors, name);
        found && !name.empty())
      return TensorId{role, entry, *found};
  SNUG_TRY(checkNotFrozen(program, name));
  return Error{quote(name) + " is neither exposed by " + quote(owner->name) +
               " (" + listNames(owner->exposed) + ") nor a state (" +
               listNames(program.states) + "), and names no input or result"};
}

Result<size_t> findStopPoint(const format::Entry &entry,
                             std::string_view name) {
  for (size_t index = 0; index < entry.commands.size(); ++index)
    if (const auto *stop =
            std::get_if<format::StopPoint>(&entry.commands[index]);
        stop && stop->name == name)
      return index;
  return Error{quote(entry.name) + " does not expose " + quote(name) +
               "; it exposes: " + listNames(entry.exposed)};
}

} // namespace snug::runtime
