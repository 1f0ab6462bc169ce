# Each subdirectory is one test program, DIRECTORY_tests, and each of its files is one CTest test. A subdirectory with
# its own CMakeLists.txt builds itself. Tests run the `reprise` that they find in the build directory.
find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(simdjson REQUIRED)

add_executable(lockdown ${PROJECT_SOURCE_DIR}/fixtures/lockdown.c)
target_link_libraries(lockdown PRIVATE seccomp)

# Tests spend their time in guests, so their own code is built for a quick compile.
function(reprise_test_code target)
    target_compile_options(${target} PRIVATE -O0)
    target_compile_definitions(${target} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${sources})
reprise_test_code(test_support)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(test_support PUBLIC sandbox doctest::doctest rapidcheck simdjson::simdjson)
target_compile_definitions(test_support PRIVATE REPRISE_FIXTURES="${PROJECT_SOURCE_DIR}/fixtures"
                                                REPRISE_PROGRAMS="${PROJECT_BINARY_DIR}")
add_dependencies(test_support lockdown)

file(GLOB directories CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(directory ${directories})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${directory}/CMakeLists.txt)
        add_subdirectory(${directory})
        continue()
    elseif(directory MATCHES "^(support|bench|compat)$")
        continue()
    endif()
    file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${directory}/*.cpp)
    if(NOT sources)
        continue()
    endif()
    add_executable(${directory}_tests ${sources})
    reprise_test_code(${directory}_tests)
    # Tests of a library, in a directory of its name, link it.
    target_link_libraries(${directory}_tests PRIVATE $<TARGET_NAME_IF_EXISTS:${directory}> test_support)
    foreach(source ${sources})
        # A file with a header of its own and no test case is a helper.
        string(REGEX REPLACE "cpp$" "hpp" header ${CMAKE_CURRENT_SOURCE_DIR}/${source})
        file(STRINGS ${source} cases REGEX "TEST_CASE" LIMIT_COUNT 1)
        if(EXISTS ${header} AND NOT cases)
            continue()
        endif()
        add_test(NAME ${source} COMMAND ${directory}_tests --source-file=*/${source})
        set_tests_properties(${source} PROPERTIES TIMEOUT 600)
    endforeach()
endforeach()
