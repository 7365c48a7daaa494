# What `cmake --install` puts where. The component Programs is all that it takes
# to run snug, and is what the wheel holds; Development adds the rest.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(SNUG_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/Snug)
set(SNUG_HEADER_DIR ${CMAKE_INSTALL_INCLUDEDIR}/snug)

# For a program or a plugin. MLIR's libraries may be off the loader's path.
function(snug_install_tool target)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} RUNTIME COMPONENT Programs
    LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT Programs)
endfunction()

# Other projects link `target` as Snug::`name`, once they load that export set.
function(snug_install_library target name export_set)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT ${export_set}
    RUNTIME COMPONENT Programs
    LIBRARY COMPONENT Programs NAMELINK_COMPONENT Development
    ARCHIVE COMPONENT Development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

# Files of include/snug, in the source tree or generated.
function(snug_install_headers)
  foreach(header ${ARGN})
    set(root ${PROJECT_SOURCE_DIR})
    if(header MATCHES "\\.inc$")
      set(root ${PROJECT_BINARY_DIR})
    endif()
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${root}/include/snug/${header}
      DESTINATION ${SNUG_HEADER_DIR}/${folder} COMPONENT Development)
  endforeach()
endfunction()

# The files by which CMake and pkg-config find snug. Both hold relative paths,
# so the prefix may be chosen at installation, and moved later.
function(snug_install_package)
  set(folder ${PROJECT_BINARY_DIR}/package)
  configure_package_config_file(cmake/SnugConfig.cmake.in ${folder}/SnugConfig.cmake
    INSTALL_DESTINATION ${SNUG_PACKAGE_DIR} PATH_VARS CMAKE_INSTALL_LIBDIR)
  write_basic_package_version_file(${folder}/SnugConfigVersion.cmake
    COMPATIBILITY SameMinorVersion)
  install(FILES ${folder}/SnugConfig.cmake ${folder}/SnugConfigVersion.cmake
    DESTINATION ${SNUG_PACKAGE_DIR} COMPONENT Development)
  foreach(export_set ${ARGN})
    install(EXPORT ${export_set} NAMESPACE Snug::
      DESTINATION ${SNUG_PACKAGE_DIR} COMPONENT Development)
  endforeach()

  file(RELATIVE_PATH SNUG_LIB_TO_INCLUDE
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(private ${SNUG_CXX_LIBRARIES} ${CMAKE_DL_LIBS})
  list(TRANSFORM private PREPEND -l REGEX "^[^-/]")
  list(JOIN private " " SNUG_PRIVATE_LIBRARIES)
  configure_file(cmake/snug.pc.in ${folder}/snug.pc @ONLY)
  install(FILES ${folder}/snug.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT Development)
endfunction()
