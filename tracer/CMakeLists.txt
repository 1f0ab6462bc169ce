reprise_library(tracer)

# Archives, since every shared library adds to the start-up time of each run. Debian has none of Zydis.
foreach(name unwind-ptrace unwind-generic dw elf z lzma bz2)
    find_library(${name}_archive lib${name}.a REQUIRED)
    list(APPEND archives ${${name}_archive})
endforeach()
find_library(zydis_library Zydis REQUIRED)

target_link_libraries(tracer PUBLIC base PRIVATE ${zydis_library} ${archives})
target_link_options(tracer INTERFACE -no-pie) # Debian's libunwind archives are not position-independent
