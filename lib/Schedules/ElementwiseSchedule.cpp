//===- ElementwiseSchedule.cpp - An invocation for each element -----------===//

#include "snug/Schedules/Schedules.h"

#include "snug/Analysis/Graph/UpdateChain.h"

using namespace mlir;
using namespace snug;

static void forEachElement(KernelContext &kernel, Value tensor,
                           function_ref<void(const Index &)> visit) {
  int64_t elements = countElements(tensor);
  // Neighbours make wide accesses, and share the loads of their windows. But
  // each would run a loop of its own.
  int64_t width = getRunLength(kernel.builder.getTarget());
  if (elements % width != 0 ||
      llvm::any_of(getReductions(kernel.body), [](linalg::GenericOp op) {
        LoopNest nest(getUsedResult(op));
        return nest.countIterations(nest.serial) > maxUnrolledIterations;
      }))
    width = 1;
  kernel.builder.launchEach(elements / width, [&](const IndexExpr &number) {
    for (int64_t lane = 0; lane < width; ++lane)
      visit(delinearize(number * width + lane, getShape(tensor)));
  });
}

/// The insertion that gives the result, if the rest of that is already in its
/// place.
static tensor::InsertSliceOp matchUpdate(KernelContext &kernel) {
  auto insert =
      skipReshapes(kernel.result).getDefiningOp<tensor::InsertSliceOp>();
  if (!insert || countElements(insert.getSource()) == 0 ||
      llvm::is_contained(insert.getStaticStrides(), 0))
    return nullptr;
  auto old = dyn_cast<BlockArgument>(skipReshapes(insert.getDest()));
  return old && kernel.buffers.coincide(old.getArgNumber(),
                                        kernel.body.getNumArguments())
             ? insert
             : nullptr;
}

void snug::buildElementwise(KernelContext &kernel) {
  tensor::InsertSliceOp update = matchUpdate(kernel);
  if (!update)
    return forEachElement(kernel, kernel.result, [&](const Index &index) {
      kernel.storeResult(index);
    });
  Index offsets = kernel.reader.getOffsets(update, update.getDest());
  forEachElement(kernel, update.getSource(), [&](const Index &index) {
    Index place = addSliceIndex(offsets, update.getStaticStrides(),
                                update.getDroppedDims(), index);
    kernel.buffers.store(kernel.body.getNumArguments(),
                         delinearize(linearize(place, getShape(update)),
                                     getShape(kernel.result)),
                         kernel.reader.read(update.getSource(), index));
  });
}
