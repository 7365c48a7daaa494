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

Value JoinedLoads::loadShared(unsigned binding, Type type,
                              const IndexExpr &position) {
  // The constant is added in 64 bits, where LLVM sees which words are adjacent.
  Type i64 = builder.getI64Type();
  int64_t wordBytes = getElementBytes(getElementTypeOrSelf(type));
  int64_t least = position.getLowest();
  IndexExpr rest = position - least;
  Value &start = starts[{binding, rest * wordBytes}];
  if (!start || !builder.isVisible(start)) {
    Value words =
        arith::IndexCastUIOp::create(builder, i64, builder.emit(rest));
    start = arith::AddIOp::create(
        builder, getAddress(binding),
        arith::MulIOp::create(builder, words,
                              builder.getInteger(i64, wordBytes)));
  }
  Value pointer = spirv::ConvertUToPtrOp::create(
      builder,
      spirv::PointerType::get(type, spirv::StorageClass::PhysicalStorageBuffer),
      builder.createOrFold<arith::AddIOp>(
          start, builder.getInteger(i64, least * wordBytes)));
  return spirv::LoadOp::create(
      builder, pointer,
      spirv::MemoryAccessAttr::get(builder.getContext(),
                                   spirv::MemoryAccess::Aligned),
      builder.getI32IntegerAttr(int32_t(wordBytes)));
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

  // Four neighbours at once make less code, which the driver keeps in memory.
  // LLVM sees through a chain of selects, but not through a dynamic extraction.
  auto isInRun = [&](size_t number) {
    size_t first = number - number % 4;
    return first + 4 <= positions.size() &&
           llvm::all_of(llvm::seq(4), [&](int64_t step) {
             return positions[first + step] == positions[first] + step;
           });
  };
  Value word, run;
  for (auto [number, own] : llvm::enumerate(positions)) {
    if (word && own == positions[number - 1] && !isInRun(number))
      continue;
    if (isInRun(number) && number % 4 == 0)
      run = loadShared(binding, VectorType::get(4, type), own);
    Value next =
        isInRun(number)
            ? vector::ExtractOp::create(builder, run, int64_t(number % 4))
            : loadShared(binding, type, own);
    word =
        word ? builder.select(builder.isLess(lane, number), word, next) : next;
  }
  return word;
}
