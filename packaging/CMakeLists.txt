include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS reprise)
configure_file(ci-step ${PROJECT_BINARY_DIR}/reprise-ci-step COPYONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/reprise-ci-step TYPE BIN)

# Debian has no archive of Zydis, and its soname differs between releases, so the program brings its own copy.
set(private_library_directory ${CMAKE_INSTALL_LIBDIR}/reprise)
file(RELATIVE_PATH private_library_path ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/reprise)
set_target_properties(reprise PROPERTIES INSTALL_RPATH $ORIGIN/${private_library_path})
install(CODE "set(program $<TARGET_FILE:reprise>)")
install(CODE "set(private_library_directory ${private_library_directory})")
install(SCRIPT install-libraries.cmake)
install(FILES /usr/share/doc/libzydis-dev/copyright DESTINATION ${private_library_directory} RENAME Zydis.copyright
        OPTIONAL)

install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME reprise)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

add_custom_command(OUTPUT reprise.1 DEPENDS reprise manual.cmake reprise.1.in
    COMMAND ${CMAKE_COMMAND} -DREPRISE=$<TARGET_FILE:reprise> -DVERSION=${PROJECT_VERSION}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/manual.cmake)
add_custom_target(manual ALL DEPENDS reprise.1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/reprise.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# find_package(reprise) gives reprise::sandbox and reprise::hostinput.
set(libraries base sandbox hostinput)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/reprise)
set(header_directory ${CMAKE_INSTALL_INCLUDEDIR}/reprise)
foreach(library ${libraries})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME reprise_${library} INTERFACE_COMPILE_FEATURES cxx_std_23)
endforeach()

# The documented headers, and those that they include.
set(public_headers
    sandbox/process_session.hpp sandbox/environment.hpp sandbox/limits.hpp
    hostinput/content_hasher.hpp hostinput/identity.hpp hostinput/input_set.hpp hostinput/rules.hpp
    hostinput/side_log.hpp hostinput/snapshot.hpp
    base/error.hpp base/file_tree.hpp base/locked_directory.hpp base/paths.hpp base/sha256.hpp base/unique_fd.hpp)
foreach(header ${public_headers})
    cmake_path(GET header PARENT_PATH library)
    install(FILES ../${header} DESTINATION ${header_directory}/${library})
endforeach()
install(TARGETS ${libraries} EXPORT reprise INCLUDES DESTINATION ${header_directory})
install(EXPORT reprise NAMESPACE reprise:: FILE reprise-targets.cmake DESTINATION ${package_directory})
write_basic_package_version_file(reprise-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES reprise-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/reprise-config-version.cmake
        DESTINATION ${package_directory})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME reprise-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The Reprise maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS age)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libsimdjson-dev, libssl-dev")
include(CPack)
