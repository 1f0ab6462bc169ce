# At install time: copies the shared libraries of `program`, except the C library, to `private_library_directory`.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
cmake_path(ABSOLUTE_PATH private_library_directory BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
file(INSTALL ${libraries} DESTINATION ${private_library_directory} FOLLOW_SYMLINK_CHAIN)
