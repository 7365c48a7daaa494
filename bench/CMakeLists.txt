add_executable(bench-nnvm-pool NnvmPool.cpp)
target_link_libraries(bench-nnvm-pool PRIVATE SnugPlanner)
