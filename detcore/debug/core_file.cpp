#include "detcore/debug/core_file.hpp"

#include <elf.h>
#include <sys/procfs.h>

#include <algorithm>
#include <cstring>

#include "base/fields.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "detcore/debug/process_view.hpp"
#include "tracer/code/known_files.hpp"
#include "tracer/mappings.hpp"

namespace reprise {
namespace {

template <typename T>
std::string to_bytes(const T& object) {
    return {reinterpret_cast<const char*>(&object), sizeof object};
}

struct CoreSegment {
    MapsLine mapping;
    bool has_content;
};

// Linux leaves out unchanged files. Small data files are included, since those of a replay may exist nowhere.
// A debugger reads code from its file, which does not have Reprise's patches.
bool is_content_dumped(const MapsLine& mapping, std::string_view details) {
    constexpr uint64_t max_unchanged_size = 64 << 20;
    const bool is_deleted = mapping.name.ends_with(" (deleted)");
    if (mapping.access == "r-xp" && mapping.name.starts_with('/') && !is_deleted) return false;
    const bool is_changed =
        find_labeled_number(details, "Anonymous:") + find_labeled_number(details, "Swap:") != 0;
    return mapping.access.starts_with('r') && !find_labeled_value(details, "VmFlags:").contains("dd") &&
           (is_changed || is_deleted || mapping.end - mapping.begin <= max_unchanged_size);
}

// Each entry of `smaps` is a line as in `maps`, and then details that end with its flags.
std::vector<CoreSegment> list_segments(std::string_view smaps) {
    std::vector<CoreSegment> segments;
    while (!smaps.empty()) {
        const std::string_view entry = smaps.substr(0, smaps.find('\n', smaps.find("\nVmFlags:") + 1) + 1);
        smaps.remove_prefix(entry.size());
        const MapsLine mapping = parse_mappings(entry.substr(0, entry.find('\n') + 1)).at(0);
        if (!is_stub_address(mapping.begin) && mapping.begin != STUB_LOW_POOL &&
            !mapping.name.starts_with("[v"))
            segments.push_back({mapping, is_content_dumped(mapping, entry)});
    }
    return segments;
}

std::string make_note(std::string owner, uint32_t type, std::string content) {
    const Elf64_Nhdr header{static_cast<uint32_t>(owner.size() + 1), static_cast<uint32_t>(content.size()),
                            type};
    owner.resize((header.n_namesz + 3) / 4 * 4);
    content.resize((content.size() + 3) / 4 * 4);
    return to_bytes(header) + owner + content;
}

// gdb 13 knows the size of the XSAVE area only up to AVX-512 and only in Intel's layout, so it gets up to
// AVX.
std::string make_xsave_note(std::vector<std::byte> state) {
    constexpr size_t enabled_features_offset = 464;
    constexpr size_t used_features_offset = 512;
    constexpr size_t size_with_avx = 832;
    state.resize(size_with_avx);
    for (const size_t offset : {enabled_features_offset, used_features_offset}) {
        state[offset] &= std::byte{0b111};
        std::fill_n(&state[offset + 1], sizeof(uint64_t) - 1, std::byte{0});
    }
    return make_note("LINUX", NT_X86_XSTATE, {reinterpret_cast<const char*>(state.data()), state.size()});
}

std::string make_thread_notes(const StoppedProcess& process, GuestId thread, int signal) {
    elf_prstatus status{.pr_info = {.si_signo = signal},
                        .pr_cursig = static_cast<short>(signal),
                        .pr_pid = value(thread),
                        .pr_fpvalid = 1};
    const Registers registers = process.get_registers(thread);
    std::memcpy(status.pr_reg, &registers, sizeof registers);
    const std::vector<std::byte> state = process.get_extended_state(thread);
    return make_note("CORE", NT_PRSTATUS, to_bytes(status)) +
           make_note("CORE", NT_FPREGSET,
                     {reinterpret_cast<const char*>(state.data()), sizeof(user_fpregs_struct)}) +
           make_xsave_note(state);
}

std::string make_process_note(const StoppedProcess& process, GuestId id) {
    elf_prpsinfo info{.pr_sname = 'R', .pr_pid = value(id)};
    const std::string path = process.get_program_path();
    path.copy(info.pr_fname, sizeof info.pr_fname - 1, path.rfind('/') + 1);
    std::string command = read_file(process.get_proc_path("cmdline"));
    std::ranges::replace(command, '\0', ' ');
    command.copy(info.pr_psargs, sizeof info.pr_psargs - 1);
    return make_note("CORE", NT_PRPSINFO, to_bytes(info));
}

std::string make_file_note(const std::vector<CoreSegment>& segments) {
    std::string ranges, paths;
    uint64_t count = 0;
    for (const auto& [mapping, has_content] : segments) {
        if (!mapping.name.starts_with('/')) continue;
        count++;
        ranges += to_bytes(std::array{mapping.begin, mapping.end, mapping.offset / page_size});
        const std::string path(mapping.name);
        paths += try_read_file(path + original_name_suffix).value_or(path) + '\0';
    }
    return make_note("CORE", NT_FILE, to_bytes(std::array{count, page_size}) + ranges + paths);
}

std::string make_notes(const StoppedProcess& process, const CoreSummary& summary,
                       const std::vector<CoreSegment>& segments) {
    std::string notes = make_thread_notes(process, summary.thread, summary.signal) +
                        make_process_note(process, summary.process) +
                        make_note("CORE", NT_AUXV, read_auxiliary_vector(process)) + make_file_note(segments);
    for (const GuestId thread : process.list_threads())
        if (thread != summary.thread) notes += make_thread_notes(process, thread, summary.signal);
    return notes;
}

Elf64_Ehdr make_elf_header(size_t program_header_count) {
    return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
            .e_type = ET_CORE,
            .e_machine = EM_X86_64,
            .e_version = EV_CURRENT,
            .e_phoff = sizeof(Elf64_Ehdr),
            .e_ehsize = sizeof(Elf64_Ehdr),
            .e_phentsize = sizeof(Elf64_Phdr),
            .e_phnum = static_cast<uint16_t>(program_header_count)};
}

// Zeros and unreadable pages are left as holes.
bool write_segment(int fd, const StoppedProcess& process, const Elf64_Phdr& header, uint64_t max_size) {
    constexpr uint64_t chunk_size = 64 * page_size;
    const uint64_t size = std::min(header.p_filesz, max_size - std::min(max_size, header.p_offset));
    for (uint64_t done = 0; done < size; done += chunk_size) {
        const std::string bytes =
            process.read_memory(GuestAddress{header.p_vaddr + done}, std::min(chunk_size, size - done));
        if (bytes.find_first_not_of('\0') != std::string::npos &&
            !write_at(fd, header.p_offset + done, bytes))
            return false;
    }
    return true;
}

}  // namespace

bool write_core_file(int fd, const StoppedProcess& process, const CoreSummary& summary, uint64_t max_size) {
    const std::string smaps = read_file(process.get_proc_path("smaps"));
    std::vector<CoreSegment> segments = list_segments(smaps);
    segments.resize(std::min<size_t>(segments.size(), PN_XNUM - 2));
    const std::string notes = make_notes(process, summary, segments);

    const uint64_t notes_offset = sizeof(Elf64_Ehdr) + (segments.size() + 1) * sizeof(Elf64_Phdr);
    std::string headers =
        to_bytes(make_elf_header(segments.size() + 1)) +
        to_bytes(
            Elf64_Phdr{.p_type = PT_NOTE, .p_offset = notes_offset, .p_filesz = notes.size(), .p_align = 4});
    uint64_t size = page_ceil(notes_offset + notes.size());
    for (const auto& [mapping, has_content] : segments) {
        const auto get_flag = [&](char letter, uint32_t flag) {
            return mapping.access.contains(letter) ? flag : 0;
        };
        const Elf64_Phdr header{.p_type = PT_LOAD,
                                .p_flags = get_flag('r', PF_R) | get_flag('w', PF_W) | get_flag('x', PF_X),
                                .p_offset = size,
                                .p_vaddr = mapping.begin,
                                .p_filesz = has_content ? mapping.end - mapping.begin : 0,
                                .p_memsz = mapping.end - mapping.begin,
                                .p_align = page_size};
        if (!write_segment(fd, process, header, max_size)) return false;
        headers += to_bytes(header);
        size += header.p_filesz;
    }
    return write_at(fd, 0, (headers + notes).substr(0, max_size)) &&
           ::ftruncate(fd, static_cast<off_t>(std::min(size, max_size))) == 0;
}

}  // namespace reprise
