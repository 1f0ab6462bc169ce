# Another project, which uses the installed libraries.
cmake_minimum_required(VERSION 4.4)
project(outside CXX)
find_package(reprise 0.1 REQUIRED)
add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE reprise::sandbox reprise::hostinput)
