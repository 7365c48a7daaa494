//===- FftSchedule.cpp - An invocation for each butterfly -----------------===//
// It loads `radix` numbers, turns each by its root of unity, transforms them in
// registers and stores them. The inverse is the same with the real and the
// imaginary parts exchanged.
//===----------------------------------------------------------------------===//

#include "Kernel/Sweeps.h"

#include "snug/Transforms/Scalar/ArithComplex.h"

#include <numbers>

using namespace mlir;
using namespace snug;

using Numbers = SmallVector<ArithComplex>;

static double getAngle(size_t step, size_t steps) {
  return 2 * std::numbers::pi * double(step % steps) / double(steps);
}

/// `number` times exp(-2 pi i step / steps).
static ArithComplex turn(const ArithComplex &number, size_t step,
                         size_t steps) {
  if (step == 0)
    return number;
  if (4 * step == steps)
    return {number.imaginary, -number.real};
  double angle = getAngle(step, steps);
  return number * ArithComplex{number.real.like(std::cos(angle)),
                               number.real.like(-std::sin(angle))};
}

/// Frequencies k and n - k share their sums, over inputs paired likewise.
static Numbers transformPrime(const Numbers &inputs) {
  size_t count = inputs.size();
  if (count == 2)
    return {inputs[0] + inputs[1], inputs[0] - inputs[1]};
  Numbers outputs(count, inputs[0]);
  for (size_t low = 1; 2 * low < count; ++low) {
    ArithComplex sum = inputs[low] + inputs[count - low];
    ArithComplex difference = turn(inputs[low] - inputs[count - low], 1, 4);
    outputs[0] = outputs[0] + sum;
    for (size_t k = 1; 2 * k < count; ++k) {
      double angle = getAngle(low * k, count);
      ArithComplex even = sum * std::cos(angle);
      ArithComplex odd = difference * std::sin(angle);
      outputs[k] = outputs[k] + (even + odd);
      outputs[count - k] = outputs[count - k] + (even - odd);
    }
  }
  return outputs;
}

static Numbers transformInRegisters(const Numbers &inputs) {
  size_t count = inputs.size(), prime = 2;
  if (count == 1)
    return inputs;
  while (count % prime != 0)
    ++prime;
  SmallVector<Numbers, 0> parts(prime);
  for (auto [position, input] : llvm::enumerate(inputs))
    parts[position % prime].push_back(input);
  for (Numbers &part : parts)
    part = transformInRegisters(part);

  Numbers outputs = inputs;
  for (size_t k = 0; k < count / prime; ++k) {
    Numbers turned;
    for (auto [number, part] : llvm::enumerate(parts))
      turned.push_back(turn(part[k], number * k, count));
    for (auto [number, output] : llvm::enumerate(transformPrime(turned)))
      outputs[k + number * (count / prime)] = output;
  }
  return outputs;
}

namespace {
struct Butterfly {
  ArithComplex read(const IndexExpr &position) {
    KernelBuilder &builder = kernel.builder;
    OperandRange inputs = op.getInputs();
    auto readPart = [&](Value tensor, const Index &index) {
      return ArithValue(builder, kernel.reader.read(tensor, index));
    };
    Index index = moveAlong(line, axis, position);
    if (inputs.front().getType() == op.getType())
      return {readPart(inputs[0], addWord(index, 0)),
              readPart(inputs[0], addWord(index, 1))};

    ArithValue own = emitI32(builder, position),
               mirror = own.like(length) - own;
    if (op.getMirrored())
      index[axis] = bindPosition(builder, own.apply<arith::MinSIOp>(mirror),
                                 length / 2 + 1);
    ArithValue real = readPart(inputs[0], index);
    ArithValue imaginary =
        inputs.size() == 2 ? readPart(inputs[1], index) : real.like(0);
    if (op.getMirrored())
      imaginary = (own.equals(0) | own.equals(mirror))
                      .select(0, (own < mirror).select(imaginary, -imaginary));
    return {real, imaginary};
  }

  ArithComplex orient(const ArithComplex &number) {
    return op.getInverse() ? ArithComplex{number.imaginary, number.real}
                           : number;
  }

  void run() {
    int64_t radix = op.getRadix(), span = op.getSpan();
    IndexExpr number = line[axis], frequency = number.mod(span);
    Numbers inputs, roots;
    for (int64_t step = 0; step < radix; ++step) {
      inputs.push_back(orient(read(number + step * (length / radix))));
      if (step == 0 || span == 1)
        continue;
      // Products of a few exact roots cost less, and lose next to nothing.
      int64_t power = llvm::bit_floor<uint64_t>(step);
      roots.push_back(
          step == power
              ? computeUnitRoot(emitI32(kernel.builder, frequency * step),
                                span * radix, getElementTypeOrSelf(op))
              : roots[power - 1] * roots[step - power - 1]);
      inputs.back() = inputs.back() * roots.back();
    }
    IndexExpr first = number.floorDiv(span) * (span * radix) + frequency;
    for (auto [step, output] : llvm::enumerate(transformInRegisters(inputs))) {
      Index index = moveAlong(line, axis, first + int64_t(step) * span);
      unsigned result = kernel.body.getNumArguments();
      kernel.buffers.store(result, addWord(index, 0), orient(output).real);
      kernel.buffers.store(result, addWord(index, 1), orient(output).imaginary);
    }
  }

  KernelContext &kernel;
  ButterfliesOp op;
  /// It has the number of the butterfly along the axis.
  Index line;
  unsigned axis;
  int64_t length;
};

class FftRules : public SweepRules<ButterfliesOp> {
  void buildSweep(KernelContext &kernel, ButterfliesOp op,
                  ConfigReader &config) const override {
    unsigned axis = op.getAxis();
    int64_t length = getShape(op)[axis];
    launchOver(kernel, config,
               withLength(getShape(op).drop_back(), axis,
                          length / int64_t(op.getRadix())),
               [&](const Index &line) {
                 Butterfly{kernel, op, line, axis, length}.run();
               });
  }
};
} // namespace

const ScheduleRules &snug::getFftRules() {
  static const FftRules rules;
  return rules;
}
