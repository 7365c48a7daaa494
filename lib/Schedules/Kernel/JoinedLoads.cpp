//===- JoinedLoads.cpp - Vector loads on a CPU's driver -------------------===//
// Lavapipe loads through a descriptor lane by lane, and checks each address. A
// load through a buffer's address that all lanes share is one instruction. So
// every lane loads the words of all lanes that way, and selects its own by its
// number. The driver knows those numbers, and LLVM turns it all into one vector
// load where the words are neighbours.
//
// Such a load also runs where no lane is active, so its position must be in
// range whatever the conditions around it say.
//===----------------------------------------------------------------------===//

#include "JoinedLoads.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "snug/Dialect/Snug.h"
#include "snug/Format/Program.h"

using namespace mlir;
using namespace snug;

Type snug::getAddressTableType(MLIRContext *context) {
  SmallVector<uint32_t> offsets;
  for (uint32_t binding : llvm::seq(format::maxAddressedBindings))
    offsets.push_back(binding * sizeof(uint64_t));
  SmallVector<Type> members(offsets.size(), IntegerType::get(context, 64));
  return spirv::PointerType::get(spirv::StructType::get(members, offsets),
                                 spirv::StorageClass::PushConstant);
}

std::optional<IndexExpr> JoinedLoads::findInLane(const IndexAtom &atom,
                                                 int64_t lane) {
  if (atom.kind == IndexAtom::Variable) {
    IndexExpr variable({&atom, 1});
    if (variable == builder.getLane())
      return lane;
    if (builder.isSteady(atom))
      return variable;
    IndexExpr definition = builder.getDefinition(atom);
    std::optional<IndexExpr> value =
        definition.isConstant() ? std::nullopt : findInLane(definition, lane);
    return value ? std::optional(value->max(0).min(atom.highest)) : value;
  }
  std::optional<IndexExpr> operand = findInLane(atom.operand, lane);
  if (!operand)
    return std::nullopt;
  switch (atom.kind) {
  case IndexAtom::FloorDiv:
    return operand->floorDiv(atom.parameter);
  case IndexAtom::Mod:
    return operand->mod(atom.parameter);
  case IndexAtom::Min:
    return operand->min(atom.parameter);
  default:
    return operand->max(atom.parameter);
  }
}

/// What `expr` is in one lane, in variables that all lanes share.
std::optional<IndexExpr> JoinedLoads::findInLane(const IndexExpr &expr,
                                                 int64_t lane) {
  IndexExpr sum = expr.getConstant();
  for (auto [atom, factor] : expr.getTerms()) {
    auto found = known.find({atom, lane});
    std::optional<IndexExpr> term =
        found != known.end() ? found->second : findInLane(*atom, lane);
    known[{atom, lane}] = term;
    if (!term)
      return std::nullopt;
    sum = sum + *term * factor;
  }
  return sum.recombine();
}

Value JoinedLoads::getAddress(unsigned binding) {
  Value &address = addresses[binding];
  if (address)
    return address;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&builder.getEntry());
  Value member =
      spirv::ConstantOp::create(builder, builder.getI32Type(),
                                builder.getI32IntegerAttr(int32_t(binding)));
  Value table = spirv::AddressOfOp::create(
      builder, getAddressTableType(builder.getContext()), addressTableName);
  return address = spirv::LoadOp::create(
             builder, spirv::AccessChainOp::create(builder, table, member));
}

/// The offset is added in 64 bits, where LLVM sees which words are adjacent.
Value JoinedLoads::createLoad(Value start, int64_t offset, Type type) {
  int64_t wordBytes = getElementBytes(getElementTypeOrSelf(type));
  Value pointer = spirv::ConvertUToPtrOp::create(
      builder,
      spirv::PointerType::get(type, spirv::StorageClass::PhysicalStorageBuffer),
      builder.createOrFold<arith::AddIOp>(
          start, builder.getInteger(start.getType(), offset * wordBytes)));
  return spirv::LoadOp::create(
      builder, pointer,
      spirv::MemoryAccessAttr::get(builder.getContext(),
                                   spirv::MemoryAccess::Aligned),
      builder.getI32IntegerAttr(int32_t(wordBytes)));
}

Value JoinedLoads::loadShared(unsigned binding, Type type,
                              const IndexExpr &position) {
  Type i64 = builder.getI64Type();
  int64_t wordBytes = getElementBytes(type), least = position.getLowest();
  IndexExpr rest = position - least;
  Value &start = starts[{binding, rest * wordBytes}];
  if (!start || !builder.isVisible(start)) {
    Value count =
        arith::IndexCastUIOp::create(builder, i64, builder.emit(rest));
    start = arith::AddIOp::create(
        builder, getAddress(binding),
        arith::MulIOp::create(builder, count,
                              builder.getInteger(i64, wordBytes)));
  }
  Word &word = words[{start, builder.getInsertionBlock(), type}][least];
  if (!word.value)
    word = {createLoad(start, least, type), wordCount++};
  return word.value;
}

Value JoinedLoads::load(unsigned binding, Type type,
                        const IndexExpr &position) {
  if (!builder.getTarget().joinsLoads ||
      binding >= format::maxAddressedBindings)
    return nullptr;
  IndexExpr lane = builder.getLane();
  SmallVector<IndexExpr> positions;
  for (int64_t number = 0; number <= lane.getHighest(); ++number) {
    std::optional<IndexExpr> own = findInLane(position, number);
    if (!own || (number != 0 && !(*own - positions.front()).isConstant()))
      return nullptr;
    positions.push_back(*own);
  }

  // LLVM sees through a chain of selects, but not through a dynamic extraction.
  Value word;
  for (auto [number, own] : llvm::enumerate(positions)) {
    if (word && own == positions[number - 1])
      continue;
    Value next = loadShared(binding, type, own);
    word =
        word ? builder.select(builder.isLess(lane, number), word, next) : next;
  }
  return word;
}

void JoinedLoads::finish() {
  for (const auto &[key, byOffset] : words) {
    auto [start, block, type] = key;
    for (auto first = byOffset.begin(); first != byOffset.end();) {
      int64_t offset = first->first;
      SmallVector<Word, 4> run;
      while (first != byOffset.end() && run.size() < 4 &&
             first->first == offset + int64_t(run.size()))
        run.push_back(first++->second);
      if (run.size() == 1)
        continue;
      builder.setInsertionPoint(
          std::ranges::min(run, {}, &Word::order).value.getDefiningOp());
      Value whole =
          createLoad(start, offset, VectorType::get(int64_t(run.size()), type));
      for (auto [place, word] : llvm::enumerate(run)) {
        auto load = word.value.getDefiningOp<spirv::LoadOp>();
        Operation *pointer = load.getPtr().getDefiningOp();
        builder.setInsertionPoint(load);
        load.getValue().replaceAllUsesWith(
            vector::ExtractOp::create(builder, whole, int64_t(place)));
        load.erase();
        pointer->erase();
      }
    }
  }
}
