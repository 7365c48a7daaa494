# Apart from the tuner, since a pass reads tuning files too.
snug_add_layer(Tuning Candidates.cpp TuningFile.cpp USES SnugFormat)
target_compile_definitions(SnugTuning PRIVATE SNUG_VERSION="${PROJECT_VERSION}")
target_link_libraries(SnugTuning PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

snug_add_layer(Tuner Contents.cpp Race.cpp Trial.cpp Tuner.cpp USES SnugTuning SnugRuntime)
