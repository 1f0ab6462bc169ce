reprise_library(sandbox)
target_link_libraries(sandbox PUBLIC base)
