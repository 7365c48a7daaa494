add_executable(snug-plan Csv.cpp Table.cpp snug-plan.cpp)
target_link_libraries(snug-plan PRIVATE SnugFormat SnugPlanner CLI11::CLI11)
