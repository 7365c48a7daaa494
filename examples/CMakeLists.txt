add_executable(classify classify.c)
target_link_libraries(classify PRIVATE snug)
