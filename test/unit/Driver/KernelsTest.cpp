//===- KernelsTest.cpp - Dispatches and tiles written by hand -------------===//
// No front end writes these, so the passes are run one by one, and the result
// is run on the device, under validation and on poisoned memory.
//===----------------------------------------------------------------------===//

#include "../../../tools/snug-run/Handles.h"
#include "../Format/Testing.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassRegistry.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Driver/Compile.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Passes/Passes.h"
#include "snug/Schedules/Config.h"
#include "snug/Support/Try.h"
#include "llvm/Support/ScopedPrinter.h"

#include <random>

using namespace mlir;
using namespace snug;
using namespace snug::test;

namespace {

using Floats = std::vector<float>;
using Tensors = std::vector<Floats>;

constexpr StringLiteral toKernels =
    "snug-split-dispatches,snug-order-ops,snug-reuse-in-place,snug-bufferize,"
    "snug-lower-copies,snug-plan-memory,snug-insert-barriers,snug-verify-plan,"
    "snug-outline-kernels,snug-configure-kernels";

/// What a recent lavapipe describes. An older one runs such kernels too.
Target getJoining() {
  return {.tiling = Tiling::Cpu,
          .hasInt64 = true,
          .subgroupSize = 8,
          .hasAddresses = true,
          .joinsLoads = true};
}

/// Its parameter is a target.
struct Kernels : testing::TestWithParam<const char *> {
  void SetUp() override {
    registerPasses();
    snug_device_options options{
        .struct_size = sizeof(options),
        .on_validation_message = [](void *, const char *message) {
          ADD_FAILURE() << message;
        }};
    auto created = run::make<snug_device>(snug_device_create, &options);
    ASSERT_TRUE(succeeds(created));
    device = std::move(*created);
  }

  bool runPasses(ModuleOp module, StringRef passes) {
    PassManager manager(context.get());
    return succeeded(parsePassPipeline(passes, manager)) &&
           succeeded(manager.run(module));
  }

  OwningOpRef<ModuleOp> configure(StringRef text, StringRef firstPasses = "") {
    auto module = parseSourceString<ModuleOp>(text, context.get());
    if (!module)
      return nullptr;
    setTarget(*module, getPresetTarget(GetParam()).value_or(getJoining()));
    return runPasses(*module, (firstPasses + toKernels).str())
               ? std::move(module)
               : nullptr;
  }

  /// Lowers and writes `module`, and gives the results of the last of `calls`.
  Result<Tensors> launch(ModuleOp module, const Tensors &inputs,
                         const Tensors &like, int calls = 1) {
    std::string path = scratch.path("m.snug");
    SNUG_TRY_LET(writer, format::Writer::create(path));
    if (!runPasses(module, "snug-lower-to-spirv"))
      return Error{std::exchange(errors, "")};
    FailureOr<EmittedProgram> emitted = emitProgram(module, writer);
    if (failed(emitted))
      return Error{errors};
    SNUG_TRY(writer.finish(emitted->table));
    SNUG_TRY_LET(file, run::make<snug_file>(snug_file_open, path.c_str()));
    SNUG_TRY_LET(program,
                 run::make<snug_program>(snug_program_load, device.get(),
                                         file.get(), nullptr));
    snug_instance_options options{.struct_size = sizeof(options), .poison = 1};
    SNUG_TRY_LET(instance, run::make<snug_instance>(snug_instance_create,
                                                    program.get(), &options));
    for (auto [index, input] : llvm::enumerate(inputs))
      SNUG_TRY(run::check(
          snug_instance_write(instance.get(), {SNUG_INPUT, 0, uint32_t(index)},
                              input.data(), input.size() * sizeof(float))));
    while (calls-- > 0)
      SNUG_TRY(run::check(snug_instance_call(instance.get(), 0, nullptr)));
    Tensors results = like;
    for (auto [index, result] : llvm::enumerate(results))
      SNUG_TRY(run::check(
          snug_instance_read(instance.get(), {SNUG_RESULT, 0, uint32_t(index)},
                             result.data(), result.size() * sizeof(float))));
    return results;
  }

  static void expectNear(const Result<Tensors> &results,
                         const Tensors &expected) {
    ASSERT_TRUE(succeeds(results));
    for (auto [result, wanted] : llvm::zip_equal(*results, expected))
      for (size_t index = 0; index < wanted.size(); ++index)
        ASSERT_NEAR(result[index], wanted[index], 1e-3) << "at " << index;
  }

  void check(StringRef text, const Tensors &inputs, const Tensors &expected,
             int calls = 1) {
    OwningOpRef<ModuleOp> module = configure(text);
    ASSERT_TRUE(module) << errors;
    expectNear(launch(*module, inputs, expected, calls), expected);
  }

  /// Walks at random from `start`, or from the compiler's choice, a field at a
  /// time. Each configuration must give the right values, or be refused.
  void checkEdits(StringRef text, Schedule schedule, const Tensors &inputs,
                  const Floats &expected, Config start = {}) {
    OwningOpRef<ModuleOp> module =
        configure(text, "snug-import,snug-form-dispatches,");
    ASSERT_TRUE(module) << errors;
    KernelOp kernel = *module->getOps<KernelOp>().begin();
    ASSERT_EQ(kernel.getSchedule(), schedule);
    if (start.empty())
      for (NamedAttribute field : attr::config.get(kernel).getFields())
        start[field.getName()] = cast<IntegerAttr>(field.getValue()).getInt();

    constexpr std::array values = {0, 1, 2, 3, 4, 5, 8, 16, 32, 64, 512};
    const char *seeds = std::getenv("SNUG_SEEDS");
    int wanted = seeds ? std::stoi(seeds) : 4, obeyed = 0;
    for (int trial = 0; obeyed < wanted && trial < 50 * wanted; ++trial) {
      Config config = start;
      std::next(config.begin(), random() % config.size())->second =
          values[random() % values.size()];
      if (config == start)
        continue;
      ConfigAttr edited = convertToAttribute(context.get(), config);
      SCOPED_TRACE(llvm::to_string(edited));
      attr::config.set(kernel, edited);
      Result<Tensors> results =
          launch(*OwningOpRef<ModuleOp>(module->clone()), inputs, {expected});
      if (!results.ok() &&
          StringRef(results.error().message).contains("cannot obey"))
        continue;
      expectNear(results, {expected});
      start = config;
      ++obeyed;
    }
    EXPECT_EQ(obeyed, wanted);
  }

  Floats draw(size_t count) {
    Floats values(count);
    for (float &value : values)
      value = float(random() % 201) / 100 - 1;
    return values;
  }

  std::mt19937 random{7}; // NOLINT(bugprone-random-generator-seed)
  Scratch scratch;
  std::string errors;
  llvm::raw_string_ostream stream{errors};
  std::unique_ptr<MLIRContext> context = createContext(stream);
  run::Handle<snug_device> device;
};

INSTANTIATE_TEST_SUITE_P(Targets, Kernels,
                         testing::Values("gpu", "cpu", "joining"));

Floats multiply(const Floats &left, const Floats &right, size_t depth) {
  size_t rows = left.size() / depth, columns = right.size() / depth;
  Floats product(rows * columns);
  for (size_t at = 0; at < product.size(); ++at)
    for (size_t step = 0; step < depth; ++step)
      product[at] += left[at / columns * depth + step] *
                     right[step * columns + at % columns];
  return product;
}

Floats softmax(Floats values, size_t length) {
  for (size_t first = 0; first < values.size(); first += length) {
    auto row = MutableArrayRef(values).slice(first, length);
    float total = 0;
    for (float &value : row)
      total += value = std::exp(value);
    for (float &value : row)
      value /= total;
  }
  return values;
}

std::string writeProduct(int rows) {
  return "!a = tensor<" + std::to_string(rows) + "x50xf32> !r = tensor<" +
         std::to_string(rows) + R"(x37xf32>
    func.func @main(%a: !a, %b: tensor<50x37xf32>) -> !r {
      %zeros = arith.constant dense<0.0> : !r
      %r = linalg.matmul ins(%a, %b : !a, tensor<50x37xf32>) outs(%zeros : !r) -> !r
      return %r : !r
    })";
}

TEST_P(Kernels, EditedElementwise) {
  Floats x = draw(120), expected;
  for (float value : x)
    expected.push_back(value * value);
  checkEdits(R"(func.func @main(%x: tensor<120xf32>) -> tensor<120xf32> {
      %r = arith.mulf %x, %x : tensor<120xf32>
      return %r : tensor<120xf32>
    })",
             Schedule::Elementwise, {x}, expected);
}

TEST_P(Kernels, EditedRows) {
  Floats x = draw(7 * 90);
  checkEdits(R"(!t = tensor<7x90xf32>
    func.func @main(%x: !t {snug.donate}) -> !t {
      %r = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
      return %r : !t
    })",
             Schedule::Row, {x}, softmax(x, 90));
}

TEST_P(Kernels, EditedTiles) {
  Floats a = draw(21 * 50), b = draw(50 * 37);
  checkEdits(writeProduct(21), Schedule::Contraction, {a, b},
             multiply(a, b, 50));
  checkEdits(writeProduct(21), Schedule::Contraction, {a, b},
             multiply(a, b, 50), {{"square", 32}, {"depth", 16}, {"own", 4}});
}

TEST_P(Kernels, EditedNarrowProduct) {
  Floats a = draw(2 * 50), b = draw(50 * 37);
  checkEdits(writeProduct(2),
             GetParam() == StringRef("gpu") ? Schedule::MatrixVector
                                            : Schedule::Contraction,
             {a, b}, multiply(a, b, 50));
}

TEST_P(Kernels, EditedAttention) {
  Floats q = draw(9 * 8), k = draw(8 * 21), v = draw(21 * 8);
  constexpr StringLiteral text =
      R"(!q = tensor<9x8xf32> !k = tensor<8x21xf32> !v = tensor<21x8xf32> !s = tensor<9x21xf32>
    func.func @main(%q: !q, %k: !k, %v: !v) -> !q {
      %none = arith.constant dense<0.0> : !s
      %s = linalg.matmul ins(%q, %k : !q, !k) outs(%none : !s) -> !s
      %w = linalg.softmax dimension(1) ins(%s : !s) outs(%none : !s) -> !s
      %zeros = arith.constant dense<0.0> : !q
      %r = linalg.matmul ins(%w, %v : !s, !v) outs(%zeros : !q) -> !q
      return %r : !q
    })";
  Floats expected = multiply(softmax(multiply(q, k, 8), 21), v, 21);
  checkEdits(text, Schedule::Attention, {q, k, v}, expected);
  // Several blocks, each staged in several parts.
  checkEdits(text, Schedule::Attention, {q, k, v}, expected,
             {{"queries", 2},
              {"keys", 2},
              {"team_size", 4},
              {"teams", 2},
              {"spread", 2},
              {"staged", 32}});
  // Rows with a loop over the head, which leaves a rest.
  checkEdits(text, Schedule::Attention, {q, k, v}, expected,
             {{"columns", 4},
              {"keys", 2},
              {"team_size", 2},
              {"teams", 4},
              {"steps", 3}});
}

constexpr StringLiteral prelude = R"(
  !x = tensor<5x40xf32> !sums = tensor<5xf32> !w = tensor<40x40xf32>
  #whole = affine_map<(i, j) -> (i, j)>
  #row = affine_map<(i, j) -> (i)>
  #sum = {indexing_maps = [#whole, #row], iterator_types = ["parallel", "reduction"]}
  #less = {indexing_maps = [#whole, #row, #whole], iterator_types = ["parallel", "parallel"]}
  #twice = {indexing_maps = [#whole, #whole], iterator_types = ["parallel", "parallel"]}
  #product = {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                               affine_map<(i, j, k) -> (i, j)>],
              iterator_types = ["parallel", "parallel", "reduction"]}
)";

TEST_P(Kernels, SeveralResultsOfDifferentSizes) {
  Floats x = draw(200), sums = multiply(x, Floats(40, 1), 40), rest = x;
  for (auto [index, value] : llvm::enumerate(rest))
    value -= sums[index / 40];
  for (std::string schedule : {"elementwise", "row"})
    check(prelude.str() + R"(func.func @main(%x: !x) -> (!sums, !x) {
      %a = tensor.empty() : !sums
      %b = tensor.empty() : !x
      %r:2 = snug.dispatch )" +
              schedule +
              R"( ins(%x : !x) outs(%a, %b : !sums, !x) -> !sums, !x {
      ^bb0(%in: !x):
        %zeros = arith.constant dense<0.0> : !sums
        %sums = linalg.generic #sum ins(%in : !x) outs(%zeros : !sums) {
        ^bb0(%term: f32, %old: f32):
          %new = arith.addf %old, %term : f32
          linalg.yield %new : f32
        } -> !sums
        %empty = tensor.empty() : !x
        %rest = linalg.generic #less ins(%in, %sums : !x, !sums) outs(%empty : !x) {
        ^bb0(%term: f32, %sum: f32, %old: f32):
          %new = arith.subf %term, %sum : f32
          linalg.yield %new : f32
        } -> !x
        snug.yield %sums, %rest : !sums, !x
      }
      return %r#0, %r#1 : !sums, !x
    })",
          {x}, {sums, rest});
}

/// Adds `%x` times `%w` to `%start`. `%r#1` is twice that product.
constexpr StringLiteral accumulateProduct = R"(
  %spare = tensor.empty() : !x
  %r:2 = snug.dispatch contraction ins(%x, %w : !x, !w) outs(%start, %spare : !x, !x) accumulates -> !x, !x {
  ^bb0(%a: !x, %b: !w, %before: !x, %unread: !x):
    %zeros = arith.constant dense<0.0> : !x
    %p = linalg.generic #product ins(%a, %b : !x, !w) outs(%zeros : !x) {
    ^bb0(%left: f32, %right: f32, %old: f32):
      %term = arith.mulf %left, %right : f32
      %new = arith.addf %old, %term : f32
      linalg.yield %new : f32
    } -> !x
    %empty = tensor.empty() : !x
    %twice = linalg.generic #twice ins(%p : !x) outs(%empty : !x) {
    ^bb0(%once: f32, %old: f32):
      %new = arith.addf %once, %once : f32
      linalg.yield %new : f32
    } -> !x
    %sum = linalg.generic #twice ins(%p : !x) outs(%before : !x) {
    ^bb0(%term: f32, %old: f32):
      %new = arith.addf %old, %term : f32
      linalg.yield %new : f32
    } -> !x
    snug.yield %sum, %twice : !x, !x
  })";

TEST_P(Kernels, AccumulatingSparesALentInput) {
  Floats x = draw(200), w = draw(1600), start = draw(200);
  Floats sum = multiply(x, w, 40), twice;
  for (auto [value, first] : llvm::zip_equal(sum, start)) {
    twice.push_back(2 * value);
    value += first;
  }
  check((prelude + "func.func @main(%x: !x, %w: !w, %start: !x) -> (!x, !x) {" +
         accumulateProduct + " return %r#0, %r#1 : !x, !x }")
            .str(),
        {x, w, start}, {sum, twice}, /*calls=*/2);
}

TEST_P(Kernels, AccumulatingUpdatesAStateInPlace) {
  std::string text = (prelude + R"(snug.state @total : !x
    func.func @main(%x: !x, %w: !w) -> !x {
      %start = snug.load state @total : !x)" +
                      accumulateProduct + R"(
      snug.store @total, %r#0 : !x
      return %r#0 : !x
    })")
                         .str();
  Floats x = draw(200), w = draw(1600), expected = multiply(x, w, 40);
  for (float &value : expected)
    value *= 3;
  check(text, {x, w}, {expected}, /*calls=*/3);
  OwningOpRef<ModuleOp> module = configure(text);
  auto first =
      *(*module->getOps<func::FuncOp>().begin()).getOps<DispatchOp>().begin();
  EXPECT_TRUE(first.accumulates() &&
              isStateLoad(first.getOutputs().front().getDefiningOp()));
}

} // namespace
