snug_add_launcher_layer(TensorIO
  Array.cpp
  Compare.cpp
  Convert.cpp
  Npy.cpp
  Safetensors.cpp
  SafetensorsParser.cpp
  SafetensorsWriter.cpp
  Tensors.cpp
  USES SnugSupport)
target_link_libraries(SnugTensorIO PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
