//===- RegionBuilder.cpp - The IR of one region ---------------------------===//
// A member's window is a concatenation of the rows that it kept and those that
// it computes, so that its readers see one plain tensor. Equal trips become a
// `snug.loop`, whose variables are the kept rows and the results.
//===----------------------------------------------------------------------===//

#include "RegionBuilder.h"

#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// Fewer equal trips are written out.
constexpr size_t minEqualTrips = 3;

RegionBuilder::RegionBuilder(Operation *before, const Layout &layout,
                             const Lives &lives, const PacedRegion &paced,
                             Tensors &tensors)
    : slices(paced.region.members.size()), builder(before->getLoc(), before),
      layout(layout), lives(lives), graph(lives.graph), paced(paced),
      members(paced.region.members), tensors(tensors), values(members.size()) {}

Box RegionBuilder::getRows(const Member &member, int64_t begin,
                           int64_t end) const {
  return graph.getResult(member.step)
      .whole.withRange(member.dim, begin, end - begin);
}

DenseI64ArrayAttr RegionBuilder::getSteps(const MovingBox &box) {
  return box.moves() ? builder.getDenseI64ArrayAttr(box.steps) : nullptr;
}

/// A concatenation would have the tensor's own producer write into it, and so
/// take its bytes from then on. With this, it takes them only from here.
Value RegionBuilder::copy(Value tensor) {
  Box whole = Box::ofWhole(tensor);
  return createTakeOut(builder, tensor, {whole, whole}, nullptr);
}

Value RegionBuilder::read(const Member &member, unsigned input,
                          const MovingBox &box, const Trip *trip) {
  int source = member.sources[input],
      datum = graph.steps[member.step].inputs[input];
  if (source != absent && !members[source].isWhole()) {
    const Piece &piece = (*trip)[source];
    return createPart(builder, values[source].window,
                      getRows(members[source], piece.heldFrom, piece.end),
                      box.first);
  }
  if (source == absent && lives.lives[datum].storage == Storage::Spilled) {
    SpilledOp spilled = tensors.spilled.at(datum);
    Value empty = tensor::EmptyOp::create(
        builder, box.first.sizes, spilled.getTensorType().getElementType());
    return FetchOp::create(builder, empty.getType(), spilled.getSymName(),
                           box.first.offsets, getSteps(box), empty)
        .getResult();
  }
  Value whole = source == absent ? tensors.held[datum] : values[source].window;
  return box.moves()
             ? createTakeOut(builder, whole, box, tripNumber)
             : createPart(builder, whole, Box::ofWhole(whole), box.first);
}

Value RegionBuilder::assemble(const Member &member, const Box &box,
                              ArrayRef<StripRead> windows, ValueRange parts) {
  const Step &step = graph.steps[member.step];
  int result = step.results.front();
  bool joinsEarly =
      member.isWhole() && lives.lives[result].storage == Storage::Held;
  Value whole = tensor::EmptyOp::create(
      builder, box.sizes, getElementTypeOrSelf(graph.data[result].value));
  for (auto [window, read] : llvm::zip_equal(windows, parts)) {
    int source = member.sources[window.input];
    Value earlier = source == absent ? tensors.held[step.inputs[window.input]]
                    : members[source].isWhole() && !member.isWhole()
                        ? values[source].window
                        : Value();
    Value part = !joinsEarly && read == earlier ? copy(read) : read;
    Box place = box.intersect(step.places[window.input]).relativeTo(box);
    whole = createSlice<tensor::InsertSliceOp>(
        builder, builder.getLoc(), place.offsets, place.sizes, part, whole);
  }
  return whole;
}

Value RegionBuilder::slice(size_t position, Value result) {
  if (int64_t roomBytes = paced.estimate.sliceBytes[position])
    slices[position] = sliceInputs(result, layout, roomBytes);
  return result;
}

void RegionBuilder::deliver(size_t position, Value piece,
                            const MovingBox &box) {
  const Member &member = members[position];
  int datum = graph.steps[member.step].results.front();
  Value &whole = values[position].whole;
  if (!member.isResult)
    return;
  if (lives.lives[datum].storage == Storage::Spilled)
    SpillOp::create(builder, tensors.spilled.at(datum).getSymName(),
                    box.first.offsets, getSteps(box), piece);
  else if (member.isWhole())
    whole = piece;
  else if (box.moves())
    whole = createPutIn(builder, piece, whole, member.dim, box, tripNumber);
  else
    whole = createSlice<tensor::InsertSliceOp>(builder, builder.getLoc(),
                                               box.first.offsets,
                                               box.first.sizes, piece, whole);
}

void RegionBuilder::buildWhole(size_t position) {
  const Member &member = members[position];
  Step &step = graph.steps[member.step];
  const Box &box = graph.getResult(member.step).whole;
  builder.setLoc(step.op->getLoc());
  // A dispatch stays as it is, unless it would take more from the host than it
  // reads.
  bool isCut = step.kind == Step::Assembly;
  SmallVector<StripRead> windows = step.findNeeds(box)->windows;
  for (const auto &[input, read] : windows) {
    const Datum &datum = graph.data[step.inputs[input]];
    isCut |= read != datum.whole &&
             (layout.terms.isStreamed(datum) ||
              lives.lives[step.inputs[input]].storage == Storage::Spilled);
  }
  if (!isCut) {
    windows.clear();
    for (auto [input, datum] : llvm::enumerate(step.inputs))
      windows.push_back({unsigned(input), graph.data[datum].whole});
  }
  SmallVector<Value> inputs;
  for (const auto &[input, part] : windows)
    inputs.push_back(read(member, input, {part, part}, nullptr));

  Value &result = values[position].window;
  if (step.kind == Step::Assembly) {
    result = assemble(member, box, windows, inputs);
  } else if (isCut) {
    DispatchOp strip = step.cutter->create(builder, {box, windows}, inputs,
                                           [](DispatchOp) { return true; });
    result = slice(position, strip.getResult(0));
  } else {
    inputs.push_back(createEmptyLike(builder, step.op->getResult(0)));
    auto clone = cast<DispatchOp>(builder.clone(*step.op));
    clone->setOperands(inputs);
    clone.removeOverwritesAttr();
    result = slice(position, clone.getResult(0));
  }
  deliver(position, result, {box, box});
}

Value RegionBuilder::buildPiece(size_t position, const Trip &trip,
                                const Trip &next) {
  const Member &member = members[position];
  const Piece &piece = trip[position], &later = next[position];
  Step &step = graph.steps[member.step];
  Strip strip{getRows(member, piece.begin, piece.end), piece.needs.windows};
  SmallVector<Value> inputs;
  for (auto [now, then] : llvm::zip_equal(strip.windows, later.needs.windows))
    inputs.push_back(read(member, now.input, {now.box, then.box}, &trip));
  if (step.kind == Step::Assembly)
    return assemble(member, strip.box, strip.windows, inputs);
  StripMotion motion{tripNumber, getRows(member, later.begin, later.end)};
  DispatchOp made = step.cutter->create(builder, strip, inputs, rescheduleStrip,
                                        tripNumber ? &motion : nullptr);
  if (made)
    return slice(position, made.getResult(0));
  step.forbid(member.dim);
  return nullptr;
}

LogicalResult RegionBuilder::buildTrip(const Trip &trip, const Trip &next) {
  for (auto [position, member, piece, own] :
       llvm::enumerate(members, trip, values)) {
    if (member.isWhole())
      continue;
    builder.setLoc(graph.steps[member.step].op->getLoc());
    Box held = getRows(member, piece.heldFrom, piece.end);
    own.window = own.kept;
    if (piece.begin < piece.end) {
      Value old = own.kept ? copy(own.kept) : Value();
      Value made = own.window = buildPiece(position, trip, next);
      if (!made)
        return failure();
      Box box = getRows(member, piece.begin, piece.end);
      if (old) {
        own.window = tensor::EmptyOp::create(builder, held.sizes,
                                             getElementTypeOrSelf(made));
        for (const auto &[part, place] :
             {std::pair(old, held), std::pair(made, box)})
          own.window = createSlice<tensor::InsertSliceOp>(
              builder, builder.getLoc(), place.relativeTo(held).offsets,
              getShape(part), part, own.window);
      }
      deliver(position, made,
              {box, getRows(member, next[position].begin, next[position].end)});
    }
    Box kept = getRows(member, piece.keptFrom, piece.end).relativeTo(held);
    if (piece.keptFrom == piece.end)
      own.kept = nullptr;
    else if (piece.keptFrom == piece.heldFrom)
      own.kept = own.window;
    else
      own.kept = createTakeOut(builder, own.window, {kept, kept}, nullptr);
  }
  return success();
}

LogicalResult RegionBuilder::buildLoop(ArrayRef<Trip> trips) {
  builder.setLoc(graph.steps[members.back().step].op->getLoc());
  tripNumber = createNextTrip(builder, nullptr);
  SmallVector<Value *> variables = {&tripNumber};
  for (auto [piece, own] : llvm::zip_equal(trips.front(), values))
    for (Value *value : {&own.kept, &own.whole})
      if (*value && piece.begin < piece.end)
        variables.push_back(value);
  auto getCurrent = [&] {
    return llvm::to_vector(llvm::make_pointee_range(variables));
  };
  SmallVector<Value> starts = getCurrent();
  auto loop =
      LoopOp::create(builder, ValueRange(starts).getTypes(), ValueRange(),
                     starts, builder.getI64IntegerAttr(std::ssize(trips)));
  Block *body = builder.createBlock(&loop.getBody());
  for (Value *variable : variables)
    *variable = body->addArgument(variable->getType(), variable->getLoc());
  if (failed(buildTrip(trips[0], trips[1])))
    return failure();
  tripNumber = createNextTrip(builder, tripNumber);
  YieldOp::create(builder, getCurrent());
  eraseDeadOps(*body);
  isolateLoop(loop);
  builder.setInsertionPointAfter(loop);
  for (auto [variable, result] : llvm::zip_equal(variables, loop.getResults()))
    *variable = result;
  tripNumber = nullptr;
  return success();
}

LogicalResult RegionBuilder::build(ArrayRef<Trip> trips) {
  for (auto [position, member, own] : llvm::enumerate(members, values)) {
    int result = graph.steps[member.step].results.front();
    if (member.isWhole())
      buildWhole(position);
    else if (member.isResult && lives.lives[result].storage == Storage::Held)
      own.whole = createEmptyLike(builder, graph.data[result].value);
  }
  while (!trips.empty()) {
    size_t count = paced.pace.isLoop ? countEqualTrips(trips, paced.region) : 1;
    count = count < minEqualTrips ? 1 : count;
    if (failed(count == 1 ? buildTrip(trips.front(), trips.front())
                          : buildLoop(trips.take_front(count))))
      return failure();
    trips = trips.drop_front(count);
  }
  for (auto [member, own] : llvm::zip_equal(members, values))
    if (own.whole)
      tensors.held[graph.steps[member.step].results.front()] = own.whole;
  return success();
}
