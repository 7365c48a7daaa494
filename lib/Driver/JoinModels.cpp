//===- JoinModels.cpp - Make one program of several files -----------------===//
// Only names are settled here. Equal weights under different names are merged
// later, by `snug-hoist-constants`.
//===----------------------------------------------------------------------===//

#include "JoinModels.h"

#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/Snug.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace snug;

static bool haveEqualValues(Attribute left, Attribute right) {
  auto first = dyn_cast_if_present<ElementsAttr>(left);
  auto second = dyn_cast_if_present<ElementsAttr>(right);
  // Attributes other than resources are uniqued by their contents.
  if (left == right || !first || !second ||
      (!isa<DenseResourceElementsAttr>(left) &&
       !isa<DenseResourceElementsAttr>(right)))
    return left == right;
  return haveEqualBytes(first, second);
}

static bool areSameGlobal(Operation *left, Operation *right) {
  return isa<ml_program::GlobalOp, StateOp>(left) &&
         left->getName() == right->getName() &&
         left->getAttr("type") == right->getAttr("type") &&
         left->getAttr("is_mutable") == right->getAttr("is_mutable") &&
         haveEqualValues(left->getAttr("value"), right->getAttr("value"));
}

/// Whether the launcher or `--weights` goes by the symbol's name.
static bool isNamedOutside(Operation *op) {
  if (auto global = dyn_cast<ml_program::GlobalOp>(op))
    return global.getIsMutable() ||
           !isa_and_present<ElementsAttr>(global.getValueAttr());
  auto function = dyn_cast<func::FuncOp>(op);
  return function ? function.isPublic() : isa<StateOp>(op);
}

/// The stem of each file, with its position if other files have that stem too.
static DenseMap<Operation *, std::string> getPrefixes(ArrayRef<Model> models) {
  llvm::StringMap<unsigned> counts;
  for (const Model &model : models)
    ++counts[llvm::sys::path::stem(model.path)];
  DenseMap<Operation *, std::string> prefixes;
  for (auto [index, model] : llvm::enumerate(models)) {
    StringRef stem = llvm::sys::path::stem(model.path);
    prefixes[model.module.get()] =
        stem.str() + (counts[stem] > 1 ? "_" + std::to_string(index) : "") +
        "_";
  }
  return prefixes;
}

/// Ops of several files that become one symbol.
using Group = SmallVector<Operation *, 1>;

static llvm::MapVector<StringRef, SmallVector<Group>>
groupByName(ArrayRef<Model> models) {
  llvm::MapVector<StringRef, SmallVector<Group>> groupsByName;
  for (const Model &model : models) {
    for (auto symbol : model.module.get().getOps<SymbolOpInterface>()) {
      if (!symbol->hasAttr(SymbolTable::getSymbolAttrName()))
        continue;
      SmallVector<Group> &groups = groupsByName[symbol.getName()];
      auto *same = llvm::find_if(groups, [&](const Group &group) {
        return areSameGlobal(group.front(), symbol);
      });
      (same == groups.end() ? groups.emplace_back() : *same).push_back(symbol);
    }
  }
  return groupsByName;
}

OwningOpRef<ModuleOp> snug::joinModels(std::vector<Model> models) {
  auto groupsByName = groupByName(models);
  DenseMap<Operation *, std::string> prefixes = getPrefixes(models);
  llvm::StringSet<> taken(llvm::from_range, groupsByName.keys());
  SymbolTableCollection tables;
  DenseMap<Operation *, std::unique_ptr<SymbolUserMap>> users;
  for (const Model &model : models)
    users[*model.module] =
        std::make_unique<SymbolUserMap>(tables, *model.module);

  auto isOutside = [](const Group &group) { return isNamedOutside(group[0]); };
  SmallVector<Operation *> duplicates;
  for (auto &[name, groups] : groupsByName) {
    bool outsidersClash = llvm::count_if(groups, isOutside) > 1;
    for (Group &group : groups) {
      llvm::append_range(duplicates, llvm::drop_begin(group));
      if (groups.size() == 1 || (isOutside(group) && !outsidersClash))
        continue;
      std::string fresh = prefixes[group[0]->getParentOp()] + name.str();
      while (!taken.insert(fresh).second)
        fresh += "_";
      if (auto global = dyn_cast<ml_program::GlobalOp>(group[0]);
          global && global.getIsMutable() &&
          !isa_and_present<ElementsAttr, IntegerAttr, FloatAttr>(
              global.getValueAttr()))
        emitWarning(global.getLoc())
            << "another file has a different @" << name
            << ", so this state is '" << fresh
            << "'; it starts as zero unless --weights has that name";
      for (Operation *op : group) {
        auto freshName = StringAttr::get(op->getContext(), fresh);
        users[op->getParentOp()]->replaceAllUsesWith(op, freshName);
        SymbolTable::setSymbolName(op, freshName);
      }
    }
  }
  for (Operation *op : duplicates)
    op->erase();

  OwningOpRef<ModuleOp> joined = std::move(models.front().module);
  for (Model &model : llvm::drop_begin(models)) {
    for (NamedAttribute attribute : (*model.module)->getDiscardableAttrs())
      (*joined)->setAttr(attribute.getName(), attribute.getValue());
    Block *body = joined->getBody();
    body->getOperations().splice(body->end(),
                                 model.module->getBody()->getOperations());
  }
  return joined;
}
