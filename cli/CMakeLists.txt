find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

reprise_library(cli)
target_link_libraries(cli PUBLIC replay PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(reprise main.cpp)
target_compile_definitions(reprise PRIVATE REPRISE_VERSION="${PROJECT_VERSION}")
target_link_libraries(reprise PRIVATE cli)
# Loading the C++ library would be a sixth of a short run.
target_link_options(reprise PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
