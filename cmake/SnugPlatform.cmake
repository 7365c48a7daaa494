# What differs between systems and their toolchains.

# What the C++ compiler links and the C compiler does not, which a project in C needs beside
# libsnug.a: stdc++ and m with GCC, c++ on Android and macOS.
set(SNUG_CXX_LIBRARIES ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM SNUG_CXX_LIBRARIES ${CMAKE_C_IMPLICIT_LINK_LIBRARIES} "")
list(REMOVE_DUPLICATES SNUG_CXX_LIBRARIES)

# Only ELF lets a shared library leave a symbol undefined.
if(NOT APPLE AND NOT WIN32)
  set(SNUG_REFUSE_UNDEFINED LINKER:-z,defs)
endif()

# The launcher's paths are UTF-8, and Windows gives a program such arguments only on request.
function(snug_take_utf8_arguments target)
  if(WIN32)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Windows/Utf8.rc)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Windows)
  endif()
endfunction()
