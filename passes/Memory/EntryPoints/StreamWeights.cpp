//===- StreamWeights.cpp - Upload constants shortly before their uses -----===//
// An upload is a step like a dispatch, so its buffer is planned, ordered,
// verified and reported like any other. The earlier it stands, the longer that
// buffer lives, and the more kernels the launcher can run while it copies.
// Weakness: a strided operand uploads the gaps between its elements too.
//===----------------------------------------------------------------------===//

#include "Copies.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/StaticLayout.h"
#include "snug/Passes/Memory.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_STREAMWEIGHTSPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

namespace {
/// A run of a constant's elements, and the operands that lie in it.
struct Part {
  LoadOp load;
  ElementSpan span;
  SmallVector<OpOperand *, 1> operands;
};
} // namespace

static MemRefType getType(OpOperand *operand) {
  return cast<MemRefType>(operand->get().getType());
}

/// Operands that overlap share a part.
static SmallVector<Part> findParts(DispatchOp dispatch,
                                   const SymbolTable &symbols) {
  SmallVector<Part> singles;
  for (OpOperand &operand : dispatch.getInputsMutable())
    if (Value root = getRootBuffer(operand.get());
        isStreamedLoad(root, symbols))
      singles.push_back({root.getDefiningOp<LoadOp>(),
                         getSpan(getType(&operand)),
                         {&operand}});
  std::ranges::sort(singles, {}, [](const Part &part) {
    return std::pair(part.span.begin, part.operands[0]->getOperandNumber());
  });
  SmallVector<Part> parts;
  for (Part &single : singles) {
    Part *part = llvm::find_if(parts, [&](Part &earlier) {
      return earlier.load.getSymbol() == single.load.getSymbol() &&
             single.span.begin < earlier.span.end;
    });
    if (part == parts.end()) {
      parts.push_back(single);
      continue;
    }
    part->span.end = std::max(part->span.end, single.span.end);
    part->operands.push_back(single.operands.front());
  }
  return parts;
}

static Value createCast(OpBuilder &builder, Value root, MemRefType type) {
  if (root.getType() == type)
    return root;
  auto [strides, offset] = type.getStridesAndOffset();
  return memref::ReinterpretCastOp::create(builder, root.getLoc(), type, root,
                                           offset, type.getShape(), strides);
}

static void uploadPart(Part &part, DispatchOp user, Operation *before) {
  OpBuilder builder(before);
  if (part.span.begin == part.span.end) {
    for (OpOperand *operand : part.operands)
      operand->set(createBufferLike(builder, operand->get()));
    return;
  }
  // The report names the buffer after the constant.
  Location location =
      NameLoc::get(part.load.getSymbolAttr().getAttr(), user.getLoc());
  MemRefType type = getType(part.operands.front());
  if (part.operands.size() != 1 || !isDenseRowMajor(type))
    type = MemRefType::get(
        part.span.end - part.span.begin, type.getElementType(),
        StridedLayoutAttr::get(builder.getContext(), part.span.begin, {1}));
  // The user's own load and views may come too late.
  Value source = createCast(builder, builder.clone(*part.load)->getResult(0),
                            rebase(type, 0));
  Value buffer =
      memref::AllocOp::create(builder, location, rebase(type, part.span.begin));
  UploadOp::create(builder, location, Type(), source, /*rows=*/Value(), buffer);

  builder.setInsertionPoint(user);
  for (OpOperand *operand : part.operands)
    operand->set(
        createCast(builder, buffer, rebase(getType(operand), part.span.begin)));
}

static Value createGather(ImplicitLocOpBuilder &builder, Value table,
                          Value numbers, ArrayRef<int64_t> shape) {
  Value rows = createReshape(builder, builder.getLoc(), table,
                             {countElements(table) / shape[1], shape[1]});
  auto gather = [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
    Value row =
        arith::IndexCastOp::create(body, body.getIndexType(), values.front());
    Value column = linalg::IndexOp::create(body, 1);
    return tensor::ExtractOp::create(body, rows, ValueRange{row, column});
  };
  return createElementwise(
      builder, shape, getElementTypeOrSelf(table), numbers,
      {builder.getMultiDimIdentityMap(2).getMajorSubMap(1)}, gather);
}

static void replaceByDispatch(UploadOp upload) {
  ImplicitLocOpBuilder builder(upload.getLoc(), upload);
  auto dispatch =
      DispatchOp::create(builder, Schedule::Elementwise, upload.getDpsInputs(),
                         upload.getDestination());
  Block &body = dispatch.getBody().front();
  builder.setInsertionPointToEnd(&body);
  ArrayRef<int64_t> shape = getShape(upload.getDestination());
  YieldOp::create(builder, upload.getRows()
                               ? createGather(builder, body.getArgument(0),
                                              body.getArgument(1), shape)
                               : createReshape(builder, upload.getLoc(),
                                               body.getArgument(0), shape));
  upload.erase();
}

static void streamInBlock(Block &block, const SymbolTable &symbols,
                          unsigned lookahead) {
  // Since the last loop or branch, through which a buffer would stay live.
  SmallVector<Operation *> kernels;
  for (Operation &op : block) {
    for (Block *body : getControlBodies(&op)) {
      streamInBlock(*body, symbols, lookahead);
      kernels.clear();
    }
    auto dispatch = dyn_cast<DispatchOp>(op);
    if (!dispatch)
      continue;
    size_t position = kernels.size();
    kernels.push_back(dispatch);
    for (Part &part : findParts(dispatch, symbols))
      uploadPart(part, dispatch,
                 kernels[position - std::min<size_t>(position, lookahead)]);
  }
}

namespace {
struct StreamWeights : snug::impl::StreamWeightsPassBase<StreamWeights> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto chosen = attr::lookahead.get(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!isEntryPoint(function))
        continue;
      // It checks the ops and the layouts.
      if (failed(computeEntryLiveness(function)))
        return signalPassFailure();
      function.walk([&](UploadOp upload) {
        if (!isLaunchableUpload(upload, symbols))
          replaceByDispatch(upload);
      });
      streamInBlock(function.front(), symbols,
                    chosen ? chosen.getValue().getLimitedValue(UINT_MAX)
                           : lookahead);
      eraseUnusedBuffers(function);
    }
  }
};
} // namespace
