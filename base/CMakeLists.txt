reprise_library(base)
target_link_libraries(base PUBLIC Threads::Threads PRIVATE OpenSSL::Crypto)
set_source_files_properties(fmt_instances.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
