add_subdirectory(stub)

reprise_library(detcore)
target_link_libraries(detcore PUBLIC base sandbox tracer)

# They alone use the parts of xxHash that need vector registers.
set_source_files_properties(code/content_digest.cpp preemption/state_digest.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_dependencies(detcore stub)
set(stub_file ${CMAKE_CURRENT_BINARY_DIR}/stub/stub.so)
set_source_files_properties(engine/stub_image.cpp PROPERTIES
    COMPILE_DEFINITIONS STUB_FILE="${stub_file}" OBJECT_DEPENDS ${stub_file} SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-c23-extensions>)
