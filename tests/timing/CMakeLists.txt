# The quick form of `./dev timing`: one recording of each program, and no comparison of times.
add_test(NAME timing COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run --build ${PROJECT_BINARY_DIR} --runs 1 --no-ratio)
set_tests_properties(timing PROPERTIES TIMEOUT 600 COST 100)  # long, so it starts first
