cmake_minimum_required(VERSION 4.4)
project(reprise VERSION 0.2.0 LANGUAGES CXX C ASM
        DESCRIPTION "run, verify, record and replay Linux programs deterministically")

set(min_compiler_version_GNU 16)
set(min_compiler_version_Clang 22) # for the sanitizers and fuzzers
if(NOT CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL "${min_compiler_version_${CMAKE_CXX_COMPILER_ID}}")
    message(FATAL_ERROR "Reprise requires GCC ${min_compiler_version_GNU} or newer, but ${CMAKE_CXX_COMPILER} is "
                        "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. See docs/guide.md.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Headers take most of the compiler's time.
option(CMAKE_UNITY_BUILD "Compile many source files at once" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32 CACHE STRING "")

option(REPRISE_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers
                    $<$<BOOL:${REPRISE_WERROR}>:-Werror>)
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC takes every included source file for a header, whose anonymous namespace would be a mistake.
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()

find_package(Threads REQUIRED)
set(OPENSSL_USE_STATIC_LIBS ON) # loading all of libcrypto for one hash would slow every start
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
include_directories(SYSTEM $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)

# One library for each directory. What it links is all that it may include.
function(reprise_library name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    list(FILTER sources EXCLUDE REGEX "/detcore/stub/|/cli/main.cpp")
    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
endfunction()

foreach(directory base sandbox hostinput tracer detcore replay cli packaging)
    add_subdirectory(${directory})
endforeach()

option(BUILD_TESTING "Build the tests" ON)
if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
