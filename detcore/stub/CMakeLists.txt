# The stub runs inside guests: no libraries, no vector registers, no variables. With generic tuning the compiler
# clears and copies its small structures with `rep`, which is slow to start. Every page of it costs each
# process a fault, so little is inlined.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp ../abi/*.cpp)
set(link_script ${PROJECT_SOURCE_DIR}/tracer/stub/link.ld)
add_library(stub MODULE ${sources} ${PROJECT_SOURCE_DIR}/tracer/stub/entry.S)
target_include_directories(stub PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(stub PRIVATE
    -O2 -mtune=skylake -fno-inline-functions -g0 -mgeneral-regs-only -mpopcnt -fvisibility=hidden
    -fno-stack-protector -fcf-protection=none -fno-sanitize=all -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS
    $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-mx87 -fno-builtin-bcmp> # for the standard headers, and our runtime/libc.cpp
    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-asynchronous-unwind-tables
                              -fno-delete-null-pointer-checks -fno-strict-aliasing>)
# The compiler would turn the loops of memmove and strlen into calls to themselves.
set_source_files_properties(runtime/libc.cpp PROPERTIES COMPILE_OPTIONS -ffreestanding SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(stub PRIVATE
    -nostdlib -fno-sanitize=all -T${link_script}
    LINKER:--strip-all,--no-undefined,-Bsymbolic,--hash-style=both,--build-id=none,--eh-frame-hdr,-soname=linux-vdso.so.1,-z,max-page-size=4096)
set_target_properties(stub PROPERTIES PREFIX "" LINK_DEPENDS ${link_script})
