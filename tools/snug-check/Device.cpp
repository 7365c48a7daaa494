//===- Device.cpp - Run a model, or a part of one, on the device ----------===//

#include "Device.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Passes/Passes.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Npy.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace snug::check {

Result<Program> Program::load(snug_device *device, const std::string &path,
                              const std::optional<std::string> &entryName) {
  Program program;
  SNUG_TRY_LET(file, run::make<snug_file>(snug_file_open, path.c_str()));
  SNUG_TRY(run::check(snug_file_find_entry(
      file.get(), entryName ? entryName->c_str() : nullptr, &program.entry)));
  SNUG_TRY_LET(info, run::query<snug_entry_info>(snug_file_get_entry,
                                                 file.get(), program.entry));
  SNUG_TRY_LET(loaded, run::make<snug_program>(snug_program_load, device,
                                               file.get(), nullptr));
  SNUG_TRY_LET(instance, run::make<snug_instance>(snug_instance_create,
                                                  loaded.get(), nullptr));
  program.entryName = info.name;
  program.file = std::move(file);
  program.instance = std::move(instance);
  return program;
}

Result<Bytes> Program::readInput(uint32_t index, const std::string &path) {
  snug_tensor input{SNUG_INPUT, entry, index};
  SNUG_TRY_LET(array, format::readNpy(path));
  SNUG_TRY_LET(info, run::query<snug_tensor_info>(snug_file_get_tensor,
                                                  file.get(), input));
  format::Tensor tensor{.type = static_cast<format::ElementType>(info.type),
                        .shape = {info.shape, info.shape + info.rank},
                        .isUnsigned = info.is_unsigned != 0};
  if (info.sizes) {
    tensor.shape = array.shape;
    if (Status set = run::check(snug_instance_set_shape(
            instance.get(), input, tensor.shape.data(), tensor.shape.size()));
        !set.ok())
      return set.error().within(path);
    for (auto [axis, extent] : llvm::enumerate(tensor.shape))
      if (*info.sizes[axis])
        inputSizes[info.sizes[axis]] = extent;
  }
  auto bytes = format::toTensorBytes(std::move(array), tensor);
  if (!bytes.ok())
    return Error{llvm::formatv("{0}: input {1} of '{2}' is {3}", path, index,
                               entryName, bytes.error().message)};
  return Bytes(std::make_shared<std::vector<std::byte>>(std::move(*bytes)));
}

Result<BytesList> Program::readInputs(ArrayRef<std::string> paths) {
  SNUG_TRY_LET(info, run::query<snug_entry_info>(snug_file_get_entry,
                                                 file.get(), entry));
  if (paths.size() != info.input_count)
    return Error{llvm::formatv("'{0}' takes {1} --input flags, but got {2}",
                               entryName, info.input_count, paths.size())};
  BytesList inputs;
  for (auto [index, path] : llvm::enumerate(paths)) {
    SNUG_TRY_LET(bytes, readInput(index, path));
    inputs.push_back(bytes);
  }
  return inputs;
}

Status Program::call(ArrayRef<Bytes> inputs) {
  for (auto [index, bytes] : llvm::enumerate(inputs))
    SNUG_TRY(run::check(snug_instance_write(
        instance.get(), {SNUG_INPUT, entry, uint32_t(index)}, bytes->data(),
        bytes->size())));
  return run::check(snug_instance_call(instance.get(), entry, nullptr));
}

Result<DenseValue> Program::read(snug_tensor tensor) {
  SNUG_TRY_LET(info, run::query<snug_tensor_info>(snug_file_get_tensor,
                                                  file.get(), tensor));
  std::vector<uint64_t> shape(info.rank);
  SNUG_TRY(run::check(snug_instance_get_shape(instance.get(), tensor,
                                              shape.data(), shape.size())));
  auto bytes = std::make_shared<std::vector<std::byte>>(format::getTensorBytes(
      {static_cast<format::ElementType>(info.type), shape}));
  SNUG_TRY(run::check(snug_instance_read(instance.get(), tensor, bytes->data(),
                                         bytes->size())));
  return DenseValue{shape, bytes};
}

Result<DenseValue> Program::readResult(uint32_t index) {
  return read(snug_tensor{SNUG_RESULT, entry, index});
}

Result<DenseValue> Program::read(StringRef name) {
  snug_tensor tensor = {};
  SNUG_TRY(run::check(
      snug_file_find_tensor(file.get(), entry, name.str().c_str(), &tensor)));
  return read(tensor);
}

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
