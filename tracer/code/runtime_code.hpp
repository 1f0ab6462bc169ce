// Distinguishes user code from runtime code: the system's shared libraries and Go's runtime.
#pragma once

#include "tracer/code/elf_file.hpp"
#include "tracer/code/mapped_code.hpp"

namespace reprise {

// Returns an empty ElfFile if the file at that path now has a different size.
ElfFile reopen_elf(const KnownFile& file);

bool is_system_library(const KnownFile& file);

// The file offset below which lies Go's runtime; zero for other files. Reprise reads each file once.
uint64_t find_go_runtime_end(const KnownFile& file);

// Generated code counts as user code.
bool is_runtime_code(const MappedCode& code, GuestAddress address);

bool is_go_code(const MappedCode& code, GuestAddress address);

}  // namespace reprise
