#include "tracer/stacks/symbols.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "tracer/code/go_table.hpp"
#include "tracer/mappings.hpp"

namespace reprise {
namespace {

template <typename T>
using Malloced = std::unique_ptr<T, decltype([](T* block) { std::free(block); })>;

// By default libdw maps the file, and then gets SIGBUS if the file shrinks.
int open_module(Dwfl_Module*, void**, const char* path, Dwarf_Addr, char** file_name, Elf** elf) {
    UniqueFd file = try_open_to_read(path);
    *elf = file ? elf_begin(file.get(), ELF_C_READ, nullptr) : nullptr;
    if (*elf == nullptr) return -1;
    *file_name = ::strdup(path);
    return file.release();
}

bool has_crc32(Elf* elf, GElf_Word checksum) {
    size_t size = 0;
    const char* bytes = elf_rawfile(elf, &size);
    return bytes != nullptr && crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size) == checksum;
}

// Compares build IDs or, if `module` was linked without one, the `checksum` from its .gnu_debuglink.
bool is_debug_file_of(Dwfl_Module* module, GElf_Word checksum, int file) {
    const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file, ELF_C_READ, nullptr), elf_end);
    if (!elf) return false;
    const unsigned char* expected = nullptr;
    const void* found = nullptr;
    GElf_Addr address = 0;
    const int size = dwfl_module_build_id(module, &expected, &address);
    if (size <= 0) return has_crc32(elf.get(), checksum);
    return dwelf_elf_gnu_build_id(elf.get(), &found) == size &&
           std::memcmp(expected, found, static_cast<size_t>(size)) == 0;
}

// Looks in /usr/lib/debug and beside the file. dwfl_standard_find_debuginfo would go on to ask debuginfod.
int open_debug_file(Dwfl_Module* module, void** user, const char* name, Dwarf_Addr base, const char* path,
                    const char* link, GElf_Word checksum, char** found) {
    const int installed = dwfl_build_id_find_debuginfo(module, user, name, base, path, link, checksum, found);
    if (installed >= 0 || path == nullptr || link == nullptr) return installed;
    const std::string_view directory(path, std::string_view(path).rfind('/') + 1);
    for (const char* subdirectory : {"", ".debug/"}) {
        UniqueFd file = try_open_to_read(fmt::format("{}{}{}", directory, subdirectory, link));
        if (file && is_debug_file_of(module, checksum, file.get())) return file.release();
    }
    return -1;
}

constexpr Dwfl_Callbacks local_files = {.find_elf = open_module, .find_debuginfo = open_debug_file};

bool is_executable_mapping(const MapsLine& line) { return line.access.contains('x'); }

// A module is a file's mappings from its first page on, if any is executable. Programs also map their
// libraries as data, to read their symbols.
auto report_modules(Dwfl* modules, const std::vector<MapsLine>& lines) {
    std::vector<std::pair<std::string, GuestAddress>> starts;
    for (auto first = lines.begin(); first != lines.end(); ++first) {
        if (!first->name.starts_with('/') || first->offset != 0) continue;
        const auto belongs = [&](const MapsLine& line) {
            // A small file may have several segments in its first page.
            const bool starts_new_module = line.offset == 0 && line.begin - first->begin > 4 * page_size;
            return line.name == first->name && !starts_new_module;
        };
        const auto after = std::find_if_not(first, lines.end(), belongs);
        if (std::any_of(first, after, is_executable_mapping)) {
            const std::string& path = starts.emplace_back(first->name, GuestAddress{first->begin}).first;
            dwfl_report_module(modules, path.c_str(), first->begin, std::prev(after)->end);
        }
        first = std::prev(after);
    }
    dwfl_report_end(modules, nullptr, nullptr);
    return starts;
}

// dwfl_addrmodule also attributes the gap after a module to it.
Dwfl_Module* find_module(Dwfl* modules, GuestAddress address) {
    Dwfl_Module* module = dwfl_addrmodule(modules, value(address));
    Dwarf_Addr end = 0;
    dwfl_module_info(module, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
    return value(address) < end ? module : nullptr;
}

std::string demangle_symbol(const char* symbol) {
    if (symbol == nullptr) return {};
    std::string name(symbol, std::strcspn(symbol, "@"));  // without a symbol version
    if (!name.starts_with("_Z")) return name;
    const Malloced<char> demangled(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
    return demangled ? demangled.get() : name;
}

const char* get_string_attribute(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

Dwarf_Word get_number_attribute(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
    return number;
}

std::string get_function_name(Dwarf_Die& function) {
    const char* linkage_name = get_string_attribute(function, DW_AT_linkage_name);
    const bool is_mangled = linkage_name != nullptr && std::string_view(linkage_name).starts_with("_Z");
    return demangle_symbol(is_mangled ? linkage_name : get_string_attribute(function, DW_AT_name));
}

// Clang and Go write no .debug_aranges, which is all that dwarf_addrdie looks at.
std::optional<Dwarf_Die> find_compilation_unit(Dwarf* dwarf, Dwarf_Addr address) {
    Dwarf_Die unit;
    if (dwarf_addrdie(dwarf, address, &unit) != nullptr) return unit;
    for (Dwarf_CU* next = nullptr;
         dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;)
        if (dwarf_haspc(&unit, address) == 1) return unit;
    return std::nullopt;
}

// Appends the function below `parent` that holds `address`, then those inlined there, outermost first.
// The code of a lambda or a local class lies outside that of the entry which it is nested in.
bool find_functions(Dwarf_Die parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found, int depth = 0) {
    constexpr int max_depth = 256;
    Dwarf_Die child;
    if (depth == max_depth || dwarf_child(&parent, &child) != 0) return false;
    do {
        const int tag = dwarf_tag(&child);
        const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && dwarf_haspc(&child, address) == 1) {
            found.push_back(child);
            find_functions(child, address, found, depth + 1);
            return true;
        }
        if (tag != DW_TAG_inlined_subroutine && find_functions(child, address, found, depth + 1)) return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

// Appends the inlined frames, and leaves `frame` at the line of the function that holds them all.
void add_source_frames(Dwarf_Die unit, Dwarf_Addr address, StackFrame& frame, Stack& stack) {
    const auto set_location = [&](const char* file, int line) {
        frame.file = file != nullptr ? file : "";
        frame.line = line;
    };
    if (Dwarf_Line* row = dwarf_getsrc_die(&unit, address)) {
        int line = 0;
        dwarf_lineno(row, &line);
        set_location(dwarf_linesrc(row, nullptr, nullptr), line);
    }
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    std::vector<Dwarf_Die> functions;
    find_functions(unit, address, functions);
    for (; functions.size() > 1; functions.pop_back()) {
        Dwarf_Die& inlined = functions.back();
        stack.push_back({get_function_name(inlined), frame.file, frame.line, frame.module});
        set_location(dwarf_filesrc(files, get_number_attribute(inlined, DW_AT_call_file), nullptr, nullptr),
                     static_cast<int>(get_number_attribute(inlined, DW_AT_call_line)));
    }
    if (frame.function.empty() && !functions.empty()) frame.function = get_function_name(functions[0]);
}

std::string get_go_function_name(Dwfl_Module* module, const std::string& path, Dwarf_Addr address) {
    Dwarf_Addr bias = 0;
    if (dwfl_module_getelf(module, &bias) == nullptr) return {};
    return GoTable(open_elf_file(path)).find_name(address - bias);
}

}  // namespace

Symbols::Symbols(pid_t task) : modules_(dwfl_begin(&local_files), dwfl_end) {
    if (!modules_) throw std::bad_alloc();
    const std::string maps = try_read_file(fmt::format("/proc/{}/maps", task)).value_or("");
    const std::vector<MapsLine> lines = parse_mappings(maps);
    module_starts_ = report_modules(modules(), lines);
    for (const MapsLine& line : lines)
        if (is_executable_mapping(line)) executable_.push_back({line.begin, line.end});
}

bool Symbols::is_executable(GuestAddress address) const {
    return std::ranges::any_of(executable_,
                               [&](const AddressRange& range) { return range.contains(value(address)); });
}

FrameKind Symbols::get_frame_kind(GuestAddress address) const {
    Dwfl_Module* module = find_module(modules(), address);
    for (const auto get_table : {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}) {
        Dwarf_Addr bias = 0;
        Dwarf_CFI* table = get_table(module, &bias);
        Dwarf_Frame* found = nullptr;
        if (dwarf_cfi_addrframe(table, value(address) - bias, &found) != 0) continue;
        const Malloced<Dwarf_Frame> rules(found);
        bool is_signal_frame = false;
        dwarf_frame_info(rules.get(), nullptr, nullptr, &is_signal_frame);
        return is_signal_frame ? FrameKind::signal_trampoline : FrameKind::function;
    }
    return FrameKind::undescribed;
}

std::string_view Symbols::find_module_path(GuestAddress address) const {
    const char* path = dwfl_module_info(find_module(modules(), address), nullptr, nullptr, nullptr, nullptr,
                                        nullptr, nullptr, nullptr);
    return path != nullptr ? path : "";
}

// Not find_module(): the zero-filled variables of a module may lie past the end of its file's mappings.
std::string Symbols::find_variable_name(GuestAddress address) const {
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name = dwfl_module_addrinfo(dwfl_addrmodule(modules(), value(address)), value(address),
                                            &offset, &symbol, nullptr, nullptr, nullptr);
    return name != nullptr && offset < symbol.st_size ? demangle_symbol(name) : "";
}

std::vector<SymbolTable> Symbols::read_symbol_tables() const {
    std::vector<SymbolTable> tables;
    tables.reserve(module_starts_.size());
    for (const auto& [path, start] : module_starts_) tables.emplace_back(path, start);
    return tables;
}

Stack Symbols::symbolize(GuestAddress address) const {
    Stack stack;
    StackFrame frame;
    if (Dwfl_Module* module = find_module(modules(), address)) {
        frame.module = find_module_path(address);
        frame.function = demangle_symbol(dwfl_module_addrname(module, value(address)));
        Dwarf_Addr bias = 0;
        if (Dwarf* dwarf = dwfl_module_getdwarf(module, &bias))
            if (const std::optional<Dwarf_Die> unit = find_compilation_unit(dwarf, value(address) - bias))
                add_source_frames(*unit, value(address) - bias, frame, stack);
        if (frame.function.empty())
            frame.function = get_go_function_name(module, frame.module, value(address));
    }
    stack.push_back(std::move(frame));
    return stack;
}

}  // namespace reprise
