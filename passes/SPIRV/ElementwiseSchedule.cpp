//===- ElementwiseSchedule.cpp - An invocation for each element -----------===//

#include "Schedules.h"

using namespace mlir;
using namespace snug;

void snug::buildElementwise(KernelContext &kernel) {
  int64_t elements = countElements(kernel.result);
  // Four neighbours make vector accesses, but would run four times the loops.
  int64_t width =
      elements % 4 == 0 && getReductions(kernel.body).empty() ? 4 : 1;
  kernel.builder.launchEach(elements / width, [&](const IndexExpr &number) {
    for (int64_t lane = 0; lane < width; ++lane)
      kernel.storeResult(
          delinearize(number * width + lane, getShape(kernel.result)));
  });
}
