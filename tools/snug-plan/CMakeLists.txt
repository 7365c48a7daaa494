find_package(Iconv REQUIRED)

add_library(SnugPlanTable STATIC Csv.cpp Table.cpp)
target_include_directories(SnugPlanTable INTERFACE .)
target_link_libraries(SnugPlanTable PRIVATE Iconv::Iconv)

add_executable(snug-plan snug-plan.cpp)
target_link_libraries(snug-plan PRIVATE
  SnugPlanTable SnugPlanner CLI11::CLI11)
snug_install_tool(snug-plan)
