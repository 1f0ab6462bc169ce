add_test(NAME layering/check_layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_layers ${PROJECT_SOURCE_DIR})
add_test(NAME layering/check_layers_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_layers_test)
