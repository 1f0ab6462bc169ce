# They link only in the build that `./dev fuzz` makes. Other builds describe them for the linter.
foreach(reader limits log side_log schedule recording)
    add_executable(fuzz_${reader} EXCLUDE_FROM_ALL ${reader}.cpp target.cpp)
    target_link_libraries(fuzz_${reader} PRIVATE replay)
    target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
    list(APPEND fuzzers fuzz_${reader})
endforeach()
target_compile_definitions(fuzz_log PRIVATE SOUND_LOG="${PROJECT_SOURCE_DIR}/fixtures/samples/v1-first.log")
add_custom_target(fuzzers DEPENDS ${fuzzers})
