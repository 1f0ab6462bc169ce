# Each script in fixtures/scenarios/ is one test. It exits 0 on success, 1 on a fault and 2 if its setup failed.
file(GLOB scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/fixtures/scenarios/*.sh)
foreach(script ${scripts})
    cmake_path(GET script STEM name)
    add_test(NAME scenarios/${name} COMMAND bash ${script})
    set_tests_properties(scenarios/${name} PROPERTIES TIMEOUT 600 ENVIRONMENT REPRISE=$<TARGET_FILE:reprise>)
endforeach()
