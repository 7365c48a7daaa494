//===- Device.cpp - Run a model, or a part of one, on the device ----------===//

#include "Device.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Passes/Passes.h"
#include "snug/Support/Try.h"
#include "llvm/Support/FileUtilities.h"

using namespace mlir;

namespace snug::check {

Result<Device> Device::open(const std::string &selector) {
  snug_device_options options{.struct_size = sizeof(options),
                              .selector = selector.c_str()};
  SNUG_TRY_LET(handle, run::make<snug_device>(snug_device_create, &options));
  Device device;
  device.handle = std::move(handle);
  return device;
}

Result<Target> Device::getTarget(const std::string &name) const {
  if (name != "native")
    return loadTarget(name);
  SNUG_TRY_LET(
      info, run::query<snug_device_info>(snug_device_get_info, handle.get()));
  return parseTarget(
      std::as_bytes(std::span(std::string_view(info.description))));
}

/// Loads the file that `write` puts at a temporary path.
static FailureOr<Program>
loadWritten(snug_device *device, const std::optional<std::string> &entry,
            function_ref<LogicalResult(const std::string &)> write) {
  SmallString<128> path;
  if (std::error_code error =
          llvm::sys::fs::createTemporaryFile("snug-check", "snug", path))
    return report(
        Status(Error{"cannot make a temporary file: " + error.message()}));
  llvm::FileRemover remover(path);
  if (failed(write(std::string(path))))
    return failure();
  Result<Program> program = Program::load(device, std::string(path), entry);
  if (failed(report(program)))
    return failure();
  return std::move(*program);
}

FailureOr<Program> Device::compile(const Options &options) const {
  return loadWritten(handle.get(), options.entry, [&](const std::string &path) {
    CompileOptions flags = options.compile;
    flags.outputPath = path;
    return success(snug::compile(flags, llvm::errs()).has_value());
  });
}

/// A module with the constants of the one that `results` are in, and a function
/// that computes them from `inputs`.
static OwningOpRef<ModuleOp> extractPart(ArrayRef<Value> results,
                                         const KnownValues &known,
                                         BytesList &inputs) {
  auto whole = Value(results[0]).getParentRegion()->getParentOfType<ModuleOp>();
  OwningOpRef<ModuleOp> part = ModuleOp::create(whole.getLoc());
  (*part)->setAttrs(whole->getAttrs());
  auto builder = OpBuilder::atBlockBegin(part->getBody());
  for (auto constant : whole.getOps<ConstantOp>())
    builder.clone(*constant);
  auto function = func::FuncOp::create(whole.getLoc(), "part",
                                       builder.getFunctionType({}, {}));
  SymbolTable(*part).insert(function);
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToStart(body);

  IRMapping mapping;
  SmallVector<Value> returned;
  for (Value result : results) {
    Subgraph subgraph(result, [&](Value value) {
      return known.contains(value) || mapping.contains(value);
    });
    for (Value input : subgraph.inputs) {
      if (mapping.contains(input))
        continue;
      mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
      inputs.push_back(known.at(input));
    }
    for (Operation *op : subgraph.ops)
      builder.clone(*op, mapping);
    returned.push_back(mapping.lookup(result));
  }
  func::ReturnOp::create(builder, whole.getLoc(), returned);
  function.setType(builder.getFunctionType(body->getArgumentTypes(),
                                           ValueRange(returned).getTypes()));
  return part;
}

static LogicalResult writeProgram(ModuleOp module, StringRef planner,
                                  const std::string &path) {
  PipelineOptions pipeline;
  pipeline.planner = planner.str();
  PassManager manager(module.getContext());
  buildPipeline(manager, pipeline);
  Result<format::Writer> writer = format::Writer::create(path);
  if (failed(report(writer)) || failed(manager.run(module)))
    return failure();
  FailureOr<EmittedProgram> program = emitProgram(module, *writer);
  return failed(program) ? failure() : report(writer->finish(program->table));
}

FailureOr<BytesList> Device::compute(ArrayRef<Value> results,
                                     const KnownValues &known,
                                     StringRef planner) const {
  BytesList inputs, outputs;
  OwningOpRef<ModuleOp> part = extractPart(results, known, inputs);
  FailureOr<Program> program =
      loadWritten(handle.get(), std::nullopt, [&](const std::string &path) {
        return writeProgram(*part, planner, path);
      });
  if (failed(program) || failed(report(program->call(inputs))))
    return failure();
  for (uint32_t index = 0; index < results.size(); ++index) {
    Result<DenseValue> value = program->readResult(index);
    if (failed(report(value)))
      return failure();
    outputs.push_back(value->bytes);
  }
  return outputs;
}

} // namespace snug::check
