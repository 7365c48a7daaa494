find_package(GTest REQUIRED)

add_subdirectory(unit/Format)
add_subdirectory(unit/Planner)
add_subdirectory(unit/Runtime)
