add_executable(syscall_page main.cpp)
target_link_libraries(syscall_page PRIVATE detcore)
add_test(NAME syscall_page_is_current
         COMMAND sh -c [["$0" | diff "$1" -]] $<TARGET_FILE:syscall_page> ${PROJECT_SOURCE_DIR}/docs/syscalls.md)
