# A layer is a static library that may use only the layers that it names.

# snug_add_layer(Format Reader.cpp Writer.cpp USES SnugSupport) makes SnugFormat.
# Other projects see it as Snug::Format, in the export set EXPORT.
function(snug_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" EXPORT USES)
  if(NOT layer_EXPORT)
    set(layer_EXPORT SnugTargets)
  endif()
  set(target Snug${name})
  add_library(${target} STATIC ${layer_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PUBLIC ${layer_USES})
  target_compile_features(${target} INTERFACE cxx_std_20)
  snug_install_library(${target} ${name} ${layer_EXPORT})

  # A linker finds a symbol in any archive of a program, which would hide a
  # cycle. So each layer is also linked whole, with nothing but what it uses.
  if(SNUG_BUILD_TESTS AND NOT SNUG_SANITIZE)
    set(empty ${PROJECT_BINARY_DIR}/layer-checks/Empty.cpp)
    file(CONFIGURE OUTPUT ${empty} CONTENT "")
    add_library(${target}Alone MODULE ${empty})
    set_target_properties(${target}Alone PROPERTIES EXPORT_COMPILE_COMMANDS OFF
      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layer-checks)
    target_link_libraries(${target}Alone PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${target}>)
    target_link_options(${target}Alone PRIVATE ${SNUG_REFUSE_UNDEFINED})
  endif()
endfunction()

# For a layer that is part of libsnug, which exports none of it and drops what it
# does not use.
function(snug_add_launcher_layer name)
  snug_add_layer(${ARGV})
  target_compile_options(Snug${name} PRIVATE -fvisibility=hidden -ffunction-sections)
endfunction()
