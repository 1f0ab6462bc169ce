set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
add_test(NAME install/package
         COMMAND sh -c "rm -rf \"$1\" && cpack --config \"$0\" -B \"$1\"" ${PROJECT_BINARY_DIR}/CPackConfig.cmake ${packages})
set_tests_properties(install/package PROPERTIES FIXTURES_SETUP packages)

foreach(script check ci_story github_action)
    add_test(NAME install/${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${packages})
    set_tests_properties(install/${script} PROPERTIES FIXTURES_REQUIRED packages TIMEOUT 600)
endforeach()
