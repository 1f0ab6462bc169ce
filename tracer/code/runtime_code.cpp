#include "tracer/code/runtime_code.hpp"

#include "base/files.hpp"
#include "tracer/code/go_table.hpp"
#include "tracer/code/known_files.hpp"

namespace reprise {

ElfFile reopen_elf(const KnownFile& file) {
    UniqueFd opened = try_open_to_read(file.path);
    struct stat status{};
    const bool is_same =
        ::fstat(opened.get(), &status) == 0 && static_cast<uint64_t>(status.st_size) == file.key.size;
    return {std::move(opened), is_same ? file.key.size : 0};
}

bool is_system_library(const KnownFile& file) {
    return (file.name.starts_with("/usr/lib") || file.name.starts_with("/lib")) && file.name.contains(".so");
}

// The linker puts packages in the order of their imports, and the runtime's system calls last in it.
uint64_t find_go_runtime_end(const KnownFile& file) {
    static std::map<FileKey, uint64_t> ends;
    const auto [entry, is_new] = ends.try_emplace(file.key);
    if (!is_new) return entry->second;
    const ElfFile elf = reopen_elf(file);
    const GoTable table(elf);
    for (uint64_t index = 0; index < table.size(); index++)
        if (table.get_name(index) == "runtime.settls")
            return entry->second = elf.to_offset(table.get_function(index).end).value_or(0);
    return 0;
}

bool is_go_code(const MappedCode& code, GuestAddress address) {
    const MappedCode::Mapping* mapping = code.find_mapping(address);
    return mapping != nullptr && find_go_runtime_end(*mapping->file) != 0;
}

bool is_runtime_code(const MappedCode& code, GuestAddress address) {
    const MappedCode::Mapping* mapping = code.find_mapping(address);
    return mapping != nullptr &&
           (is_system_library(*mapping->file) ||
            mapping->offset + (address - mapping->start) < find_go_runtime_end(*mapping->file));
}

}  // namespace reprise
