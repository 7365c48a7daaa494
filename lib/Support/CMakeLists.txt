find_path(SNUG_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

if(WIN32)
  set(system Windows)
else()
  set(system Posix)
endif()
snug_add_launcher_layer(Support
  AtomicFile.cpp
  FileDescriptor.cpp
  Hash.cpp
  MappedFile.cpp
  ParseSize.cpp
  Paths.cpp
  Text.cpp
  ${system}/AtomicFile.cpp
  ${system}/FileDescriptor.cpp
  ${system}/MappedFile.cpp
  ${system}/Paths.cpp
  ${system}/SharedLibrary.cpp
  USES ${CMAKE_DL_LIBS})
# Only the header of xxHash is used.
target_include_directories(SnugSupport SYSTEM PUBLIC $<BUILD_INTERFACE:${SNUG_XXHASH_INCLUDE_DIR}>)
