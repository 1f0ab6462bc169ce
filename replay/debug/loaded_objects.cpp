#include "replay/debug/loaded_objects.hpp"

#include <link.h>

#include <climits>

#include "base/files.hpp"
#include "detcore/debug/process_view.hpp"
#include "tracer/mappings.hpp"
#include "tracer/stub/interface.hpp"

namespace reprise {
namespace {

// Zero where the memory is not mapped.
template <typename T>
T read_guest_object(const StoppedProcess& process, uint64_t address) {
    T object{};
    process.read_memory(GuestAddress{address}, sizeof object)
        .copy(reinterpret_cast<char*>(&object), sizeof object);
    return object;
}

std::string read_guest_path(const StoppedProcess& process, uint64_t address) {
    std::string path = process.read_memory(GuestAddress{address}, PATH_MAX);
    path.resize(std::min(path.size(), path.find('\0')));
    return path;
}

std::vector<Elf64_auxv_t> read_auxiliary_entries(const StoppedProcess& process) {
    const std::string bytes = read_auxiliary_vector(process);
    std::vector<Elf64_auxv_t> entries(bytes.size() / sizeof(Elf64_auxv_t));
    bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Elf64_auxv_t));
    return entries;
}

uint64_t read_auxiliary_value(const StoppedProcess& process, uint64_t type) {
    for (const Elf64_auxv_t& entry : read_auxiliary_entries(process))
        if (entry.a_type == type) return entry.a_un.a_val;
    return 0;
}

// Zero unless the program has such a segment, and a PT_PHDR that gives its load bias.
uint64_t find_program_segment(const StoppedProcess& process, uint32_t type) {
    const uint64_t headers = read_auxiliary_value(process, AT_PHDR);
    const uint64_t count = std::min<uint64_t>(read_auxiliary_value(process, AT_PHNUM), PN_XNUM);
    std::optional<uint64_t> bias;
    for (uint64_t index = 0; index < count; index++) {
        const auto header = read_guest_object<Elf64_Phdr>(process, headers + index * sizeof(Elf64_Phdr));
        if (header.p_type == PT_PHDR) bias = headers - header.p_vaddr;
        if (header.p_type == type && bias) return *bias + header.p_vaddr;
    }
    return 0;
}

// The program's own, which heads the list. Zero until the loader has published it.
uint64_t find_first_link_map(const StoppedProcess& process) {
    for (uint64_t address = find_program_segment(process, PT_DYNAMIC);; address += sizeof(Elf64_Dyn)) {
        const auto entry = read_guest_object<Elf64_Dyn>(process, address);
        if (entry.d_tag == DT_NULL) return 0;
        if (entry.d_tag == DT_DEBUG)
            return read_guest_object<uint64_t>(process, entry.d_un.d_ptr + offsetof(r_debug, r_map));
    }
}

std::optional<uint64_t> find_object_address(const StoppedProcess& process, const std::string& path) {
    if (path == process.get_program_path()) return read_auxiliary_value(process, AT_ENTRY);
    if (path == read_guest_path(process, find_program_segment(process, PT_INTERP)))
        return read_auxiliary_value(process, AT_BASE);
    for (const LoadedLibrary& library : list_libraries(process))
        if (library.path == path) return value(library.dynamic_section);
    return std::nullopt;
}

}  // namespace

std::vector<LoadedLibrary> list_libraries(const StoppedProcess& process) {
    std::vector<LoadedLibrary> libraries;
    std::set<uint64_t> visited;  // the guest may have corrupted the list
    for (uint64_t address = find_first_link_map(process); address != 0 && visited.insert(address).second;) {
        const auto map = read_guest_object<link_map>(process, address);
        const auto dynamic_section = reinterpret_cast<uint64_t>(map.l_ld);
        std::string path = read_guest_path(process, reinterpret_cast<uint64_t>(map.l_name));
        if (!path.empty() && !is_stub_address(dynamic_section))
            libraries.push_back(
                {std::move(path), GuestAddress{address}, map.l_addr, GuestAddress{dynamic_section}});
        address = reinterpret_cast<uint64_t>(map.l_next);
    }
    return libraries;
}

std::optional<std::string> find_mapped_file(const StoppedProcess& process, const std::string& path) {
    const std::optional<uint64_t> address = find_object_address(process, path);
    if (!address) return std::nullopt;
    const std::string maps = read_file(process.get_proc_path("maps"));
    for (const MapsLine& line : parse_mappings(maps))
        if (line.begin <= *address && *address < line.end && line.name.starts_with('/'))
            return std::string(line.name);
    return std::nullopt;
}

}  // namespace reprise
