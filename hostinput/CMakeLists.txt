find_package(simdjson REQUIRED)

reprise_library(hostinput)
target_link_libraries(hostinput PUBLIC base PRIVATE simdjson::simdjson)

# It alone needs simdjson, which a program that reads no side log then does not load.
set_source_files_properties(json_reading.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
