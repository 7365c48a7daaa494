foreach(example classify label)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE snug)
endforeach()
