# The launcher uses only the headers of its dependencies, so Debian's packages for the host serve any
# target. Links to them stand in for /usr/include, which also has the host's C library.
set(links ${PROJECT_BINARY_DIR}/host-headers)
file(MAKE_DIRECTORY ${links})
foreach(name CLI flatbuffers nlohmann vk_video vulkan xxhash.h)
  file(CREATE_LINK /usr/include/${name} ${links}/${name} SYMBOLIC)
endforeach()
include_directories(SYSTEM ${links})
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES /usr/include)
list(APPEND CMAKE_PREFIX_PATH /usr /usr/lib/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu/cmake)

set(SNUG_RUNTIME_ONLY ON CACHE BOOL "")
