# Compiles all headers as one translation unit. Two definitions of one name, which the linker would
# merge silently, are then a compile error.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/*.hpp)
list(FILTER headers INCLUDE REGEX "^(base|sandbox|hostinput|tracer|detcore|replay|cli|tests/support)/")
list(FILTER headers EXCLUDE REGEX "^detcore/stub/") # the stub is linked separately
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(CONCAT includes ${headers})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")

add_library(odr_check OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
reprise_test_code(odr_check)
target_link_libraries(odr_check PRIVATE test_support)
# The files that it includes are linted elsewhere.
set_target_properties(odr_check PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
