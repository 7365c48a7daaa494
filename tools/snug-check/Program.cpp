//===- Program.cpp - Call a compiled file on the device -------------------===//

#include "Program.h"

#include "snug/Support/Try.h"
#include "snug/TensorIO/Npy.h"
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
  format::Tensor tensor = run::toTensor(info);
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

} // namespace snug::check
