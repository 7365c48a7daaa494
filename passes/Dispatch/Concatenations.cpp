//===- Concatenations.cpp - Write straight into a concatenation -----------===//
// A concatenation is a chain of disjoint insertions into an empty tensor. Its
// insertions can be made in any order, so each moves up to its producer. Other
// readers of a piece then take it from the newest value of the chain: were they
// to read the piece itself, bufferization would see the later insertions as
// overwriting it, and copy.
//===----------------------------------------------------------------------===//

#include "Concatenations.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Snug.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

namespace {
/// A tensor, and its offsets in the whole, which has its rank.
struct Piece {
  Value value;
  SmallVector<int64_t> offsets;
};
} // namespace

static bool overlap(const Piece &a, const Piece &b) {
  return llvm::all_of(llvm::seq(a.offsets.size()), [&](size_t dim) {
    return a.offsets[dim] < b.offsets[dim] + getShape(b.value)[dim] &&
           b.offsets[dim] < a.offsets[dim] + getShape(a.value)[dim];
  });
}

/// The pieces of `whole`, if it is a concatenation.
static SmallVector<Piece> getPieces(const Piece &whole) {
  SmallVector<Piece> pieces;
  // Around the pieces so far. Those in order all lie outside it.
  SmallVector<int64_t> least(whole.offsets.size(), INT64_MAX),
      end(whole.offsets.size());
  Value rest = whole.value;
  while (auto insert = rest.getDefiningOp<tensor::InsertSliceOp>()) {
    if (insert->getNumOperands() != 2 || !insert.hasUnitStride() ||
        insert.getSourceType().getRank() != insert.getDestType().getRank() ||
        !insert.getDest().hasOneUse())
      return {};
    Piece piece{insert.getSource(), whole.offsets};
    for (auto [offset, inner] :
         llvm::zip_equal(piece.offsets, insert.getStaticOffsets()))
      offset += inner;
    bool isOutside = pieces.empty();
    for (auto [dim, offset, size] :
         llvm::enumerate(piece.offsets, getShape(piece.value))) {
      isOutside |= offset >= end[dim] || offset + size <= least[dim];
      least[dim] = std::min(least[dim], offset);
      end[dim] = std::max(end[dim], offset + size);
    }
    if (!isOutside && llvm::any_of(pieces, [&](const Piece &other) {
          return overlap(piece, other);
        }))
      return {};
    pieces.push_back(piece);
    rest = insert.getDest();
  }
  return rest.getDefiningOp<tensor::EmptyOp>() ? pieces : SmallVector<Piece>();
}

namespace {
class Concatenation {
public:
  Concatenation(Value whole, uint64_t maxBindingBytes)
      : whole(whole), builder(whole.getLoc(), whole.getContext()),
        fitsBinding(getSizeBytes(cast<ShapedType>(whole.getType())) <=
                    maxBindingBytes) {
    collect({whole, SmallVector<int64_t>(getShape(whole).size())},
            whole.getDefiningOp());
  }

  /// Returns the insertions that it has made, made dead or found no use for.
  DenseSet<Operation *> rewrite() {
    if (llvm::none_of(fills, [](const Fill &fill) { return fill.isInPlace; }))
      return insertions;
    llvm::sort(fills, [](const Fill &a, const Fill &b) {
      return a.at->isBeforeInBlock(b.at);
    });
    builder.setInsertionPoint(fills.front().at);
    versions.push_back(createEmptyLike(builder, whole));
    for (const Fill &fill : fills)
      addFill(fill);

    whole.replaceAllUsesWith(versions.back());
    for (const Piece &piece : resident)
      redirectReaders(piece);
    for (Value version : versions)
      insertions.insert(version.getDefiningOp());
    return insertions;
  }

private:
  /// A piece that enters the whole after the op `at`: its producer, if that
  /// writes in place, or else the insertion that copies it.
  struct Fill {
    Piece piece;
    Operation *at;
    bool isInPlace;
  };

  void collect(const Piece &piece, Operation *insertion) {
    // A reader of a piece might span more of a large whole than can be bound.
    bool mayMoveIn =
        seen.insert(piece.value).second &&
        (fitsBinding || piece.value == whole || piece.value.hasOneUse());
    SmallVector<Piece> inner =
        mayMoveIn ? getPieces(piece) : SmallVector<Piece>();
    auto dispatch = piece.value.getDefiningOp<DispatchOp>();
    bool isInPlace =
        mayMoveIn && dispatch && dispatch.getNumResults() == 1 &&
        dispatch.getOutputs().front().getDefiningOp<tensor::EmptyOp>();
    if (inner.empty())
      fills.push_back({piece, isInPlace ? dispatch : insertion, isInPlace});
    if (piece.value != whole && (isInPlace || !inner.empty()))
      resident.push_back(piece);

    Operation *link = piece.value.getDefiningOp();
    for (const Piece &part : inner) {
      insertions.insert(link);
      collect(part, link);
      link = cast<tensor::InsertSliceOp>(link).getDest().getDefiningOp();
    }
  }

  template <typename Op, typename... Operands>
  Value createSlice(const Piece &piece, Operands... operands) {
    return snug::createSlice<Op>(builder, piece.value.getLoc(), piece.offsets,
                                 getShape(piece.value), operands...);
  }

  void addFill(const Fill &fill) {
    if (fill.isInPlace) {
      builder.setInsertionPoint(fill.at);
      cast<DispatchOp>(fill.at).getOutputsMutable().assign(
          createSlice<tensor::ExtractSliceOp>(fill.piece, versions.back()));
    }
    builder.setInsertionPointAfter(fill.at);
    versions.push_back(createSlice<tensor::InsertSliceOp>(
        fill.piece, fill.piece.value, versions.back()));
    if (fill.isInPlace)
      insertions.insert(versions.back().getDefiningOp());
  }

  void redirectReaders(const Piece &piece) {
    Block *block = whole.getParentBlock();
    for (OpOperand &use :
         llvm::make_early_inc_range(Value(piece.value).getUses())) {
      Operation *reader = block->findAncestorOpInBlock(*use.getOwner());
      if (insertions.contains(reader))
        continue;
      Value newest = llvm::partition_point(versions, [&](Value version) {
        return version.getDefiningOp()->isBeforeInBlock(reader);
      })[-1];
      builder.setInsertionPoint(reader);
      use.set(createSlice<tensor::ExtractSliceOp>(piece, newest));
    }
  }

  Value whole;
  ImplicitLocOpBuilder builder;
  bool fitsBinding;
  SmallVector<Fill> fills;
  /// The pieces, at any depth, that live only in the whole.
  SmallVector<Piece> resident;
  /// The whole after each fill.
  SmallVector<Value> versions;
  DenseSet<Value> seen;
  DenseSet<Operation *> insertions;
};
} // namespace

void snug::writeIntoConcatenations(Block &block) {
  // From the last, so that an outer concatenation takes in the inner ones.
  SetVector<tensor::InsertSliceOp> inserts;
  for (auto insert : block.getOps<tensor::InsertSliceOp>())
    if (insert.getDest().getDefiningOp<tensor::EmptyOp>() ||
        inserts.contains(
            insert.getDest().getDefiningOp<tensor::InsertSliceOp>()))
      inserts.insert(insert);
  DenseSet<Operation *> done;
  uint64_t maxBindingBytes = getTarget(block.getParentOp()).maxBindingBytes;
  for (tensor::InsertSliceOp insert : llvm::reverse(inserts))
    if (!done.contains(insert))
      done.insert_range(Concatenation(insert, maxBindingBytes).rewrite());
  eraseDeadOps(block);
}
