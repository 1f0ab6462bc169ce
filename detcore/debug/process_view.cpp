#include "detcore/debug/process_view.hpp"

#include <elf.h>

#include <cstring>
#include <ranges>

#include "base/error.hpp"
#include "base/files.hpp"
#include "tracer/code/known_files.hpp"

namespace reprise {

std::string read_auxiliary_vector(const StoppedProcess& process) {
    std::string entries = read_file(process.get_proc_path("auxv"));
    for (size_t offset = 0; offset + sizeof(Elf64_auxv_t) <= entries.size(); offset += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry{};
        std::memcpy(&entry, &entries[offset], sizeof entry);
        if (entry.a_type == AT_SYSINFO_EHDR) return entries.erase(offset, sizeof entry);
    }
    return entries;
}

Registers return_from_vdso(GuestMemory& memory, Registers registers) {
    if (!is_stub_address(registers.rip)) return registers;
    memory.read_some(GuestAddress{registers.rsp}, std::as_writable_bytes(std::span(&registers.rip, 1)));
    registers.rsp += sizeof registers.rip;
    return registers;
}

Thread& ProcessView::get_thread(GuestId id) const {
    const auto thread = std::ranges::find(process_.threads, id, &Thread::id);
    if (thread == process_.threads.end())
        fail("process {} has no thread {} at this point", value(process_.id), value(id));
    return **thread;
}

std::vector<GuestId> ProcessView::list_threads() const {
    return {std::from_range, process_.threads | std::views::transform(&Thread::id)};
}

Registers ProcessView::get_registers(GuestId thread) const {
    return return_from_vdso(process_.memory, get_thread(thread).registers);
}

std::vector<std::byte> ProcessView::get_extended_state(GuestId id) const {
    Thread& thread = get_thread(id);
    if (!thread.is_parked) return thread.tracee.get_extended_state();
    // Unlike Thread::stop_if_parked, this leaves the shared state alone, so it needs no token.
    thread.tracee.interrupt();
    while (thread.tracee.wait_for_stop().kind != Stop::Kind::interrupt) {
        thread.tracee.interrupt();
        thread.tracee.resume();
    }
    std::vector<std::byte> state = thread.tracee.get_extended_state();
    thread.tracee.resume();
    return state;
}

std::string ProcessView::read_memory(GuestAddress address, size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(process_.memory.read_some(address, std::as_writable_bytes(std::span(bytes))));

    constexpr std::string_view trap = "\x0f\x0b";
    for (const MappedCode::Mapping& mapping : process_.address_space->code.mappings()) {
        if (address >= mapping.start + mapping.size || address + size <= mapping.start) continue;
        for (const Site& site : mapping.file->sites) {
            if (!needs_trap(site.instruction.kind) || site.offset - mapping.offset >= mapping.size) continue;
            for (size_t i = 0; i < trap.size(); i++) {
                const uint64_t index = mapping.start + (site.offset - mapping.offset + i) - address;
                if (index < bytes.size() && bytes[index] == trap[i])
                    bytes[index] = static_cast<char>(site.bytes.at(site.detour.size + i));
            }
        }
    }
    return bytes;
}

}  // namespace reprise
