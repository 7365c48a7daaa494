# Each target replays its corpus as a test. With SNUG_FUZZ it is a libFuzzer
# program instead; see utils/fuzz.sh.
if(SNUG_FUZZ)
  add_library(SnugFuzzMain OBJECT LibFuzzer.cpp)
  target_link_options(SnugFuzzMain INTERFACE -fsanitize=fuzzer)
else()
  # LibFuzzer.cpp is listed for clang-tidy's sake.
  add_library(SnugFuzzMain OBJECT LibFuzzer.cpp Replay.cpp)
endif()

set(readers Npy Safetensors Snug)
if(TARGET SnugPlanTable)
  list(APPEND readers Csv)
endif()
foreach(reader ${readers})
  add_executable(Fuzz${reader} Fuzz${reader}.cpp)
  target_link_libraries(Fuzz${reader} PRIVATE SnugFuzzMain SnugFormat)
  if(NOT SNUG_FUZZ)
    add_test(NAME corpus-${reader}
             COMMAND Fuzz${reader} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${reader})
  endif()
endforeach()
if(TARGET FuzzCsv)
  target_link_libraries(FuzzCsv PRIVATE SnugPlanTable)
endif()
target_include_directories(FuzzSnug PRIVATE ${PROJECT_SOURCE_DIR}/lib/Format)
