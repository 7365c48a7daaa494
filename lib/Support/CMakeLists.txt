find_path(SNUG_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

snug_add_launcher_layer(Support
  Hash.cpp
  Paths.cpp
  Posix/AtomicFile.cpp
  Posix/FileDescriptor.cpp
  Posix/MappedFile.cpp)
# Only the header of xxHash is used.
target_include_directories(SnugSupport SYSTEM PUBLIC $<BUILD_INTERFACE:${SNUG_XXHASH_INCLUDE_DIR}>)
