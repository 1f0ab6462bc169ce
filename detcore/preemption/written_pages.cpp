#include "detcore/preemption/written_pages.hpp"

#include <fmt/format.h>

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <optional>
#include <ranges>

#include "base/files.hpp"
#include "detcore/task/task_table.hpp"
#include "tracer/mappings.hpp"

namespace reprise {
namespace {

// The bits of a pagemap entry.
constexpr uint64_t page_is_exclusive = uint64_t{1} << 56;
constexpr uint64_t page_is_file = uint64_t{1} << 61;
constexpr uint64_t page_is_swapped = uint64_t{1} << 62;
constexpr uint64_t page_is_present = uint64_t{1} << 63;

// Only a sanitizer's shadow is larger, and reading its pagemap would take minutes.
constexpr uint64_t max_scanned_mapping_size = uint64_t{64} << 30;
constexpr size_t max_compared_pages = 128;
constexpr size_t max_copied_shared_pages = 16384;

// Calls visit(address, entry) for each page of the mapping that is in memory or in swap.
void for_each_resident_page(int pagemap, const MapsLine& mapping, auto visit) {
    std::array<uint64_t, 4096> entries;
    for (uint64_t address = mapping.begin; address < mapping.end;) {
        const size_t count = std::min<uint64_t>(entries.size(), (mapping.end - address) / page_size);
        const auto offset = static_cast<off_t>(address / page_size * sizeof(uint64_t));
        // The pages of an unreadable pagemap are all candidates.
        if (::pread(pagemap, entries.data(), count * sizeof(uint64_t), offset) <= 0)
            entries.fill(page_is_swapped);
        for (const uint64_t entry : std::span(entries).first(count)) {
            if ((entry & (page_is_present | page_is_swapped)) != 0) visit(address, entry);
            address += page_size;
        }
    }
}

// Of the thread whose stack `mapping` is. A stack is the main one, or lies above a guard page.
std::optional<uint64_t> find_stack_pointer(const Process& process, const MapsLine& mapping,
                                           const MapsLine* below) {
    const bool has_guard = below != nullptr && below->end == mapping.begin && below->access == "---p" &&
                           below->end - below->begin == page_size;
    if (!has_guard && mapping.name != "[stack]") return std::nullopt;
    for (const auto& thread : process.threads) {
        // The tracer may not have seen the handoff that parked it.
        const uint64_t stack_pointer =
            thread->state.parked != 0 ? thread->state.parked_frame.rsp : thread->registers.rsp;
        if (stack_pointer - RED_ZONE_SIZE >= mapping.begin && stack_pointer - RED_ZONE_SIZE < mapping.end)
            return stack_pointer;
    }
    return std::nullopt;
}

// At most `max_count` items, evenly spaced.
auto sample_evenly(const std::vector<uint64_t>& items, size_t max_count) {
    return items | std::views::stride(static_cast<ptrdiff_t>((items.size() + max_count) / max_count));
}

void merge_into(std::vector<uint64_t>& pages, const std::vector<uint64_t>& more) {
    pages.append_range(more);
    std::ranges::inplace_merge(pages, pages.end() - std::ssize(more));
    pages.erase(std::ranges::unique(pages).begin(), pages.end());
}

bool read_page(GuestMemory& memory, uint64_t address, std::span<uint64_t> page) {
    return memory.peek(GuestAddress{address}, std::as_writable_bytes(page)) == page_size;
}

struct PageScan {
    std::vector<uint64_t> private_pages;  // written since the baseline
    std::vector<uint64_t> shared_pages;   // writable and resident
    AddressRanges shared_mappings;
    AddressRanges private_mappings;  // the writable ones
    std::vector<uint64_t> stack_pointers;
    AddressRanges dead_stacks;  // whole pages only
};

PageScan scan_pages(const Thread& thread, bool has_fork) {
    const std::string maps = try_read_file(thread.process.get_proc_path("maps")).value_or("");
    const UniqueFd pagemap(::open(thread.process.get_proc_path("pagemap").c_str(), O_RDONLY | O_CLOEXEC));
    const std::vector<MapsLine> mappings = parse_mappings(maps);
    PageScan scan;
    for (const auto& [index, whole] : std::views::enumerate(mappings)) {
        if (is_stub_address(whole.begin)) continue;
        const bool is_shared = whole.access.ends_with('s');
        if (is_shared) scan.shared_mappings.emplace_back(whole.begin, whole.end - whole.begin);
        if (!whole.access.starts_with("rw") || whole.end - whole.begin > max_scanned_mapping_size) continue;

        if (!is_shared) scan.private_mappings.emplace_back(whole.begin, whole.end - whole.begin);

        MapsLine mapping = whole;
        // Dead stack holds what XSAVE has left there, which differs between processors.
        if (const auto stack_pointer =
                find_stack_pointer(thread.process, whole, index > 0 ? &whole - 1 : nullptr)) {
            mapping.begin = page_floor(*stack_pointer - RED_ZONE_SIZE);
            scan.stack_pointers.push_back(*stack_pointer);
            scan.dead_stacks.emplace_back(whole.begin, mapping.begin - whole.begin);
        }
        for_each_resident_page(pagemap.get(), mapping, [&](uint64_t address, uint64_t entry) {
            if (is_shared) {
                scan.shared_pages.push_back(address);
            } else if ((entry & page_is_file) == 0 &&
                       (!has_fork || (entry & (page_is_exclusive | page_is_swapped)) != 0)) {
                scan.private_pages.push_back(address);
            }
        });
    }
    return scan;
}

// Null if the host refuses.
std::unique_ptr<FrozenFork> fork_process(Thread& thread) {
    const long task = thread.inject_syscall(SYS_clone, {CLONE_PTRACE | CLONE_PARENT | SIGCHLD});
    if (task < 0) return nullptr;
    auto fork = std::make_unique<FrozenFork>(thread.ptrace.reaper, static_cast<pid_t>(task));
    Tracee(thread.ptrace.reaper, fork->get_id()).wait_for_stop();
    return fork;
}

// Those of `mappings` that are marked MADV_DONTFORK, as V8's heap is.
AddressRanges find_omitted_mappings(const FrozenFork& fork, const AddressRanges& mappings) {
    const std::string maps = try_read_file(fmt::format("/proc/{}/maps", fork.get_id())).value_or("");
    const std::vector<MapsLine> copied = parse_mappings(maps);
    AddressRanges omitted;
    for (const auto& [address, size] : mappings) {
        const auto next = std::ranges::upper_bound(copied, address, {}, &MapsLine::end);
        if (copied.empty() || (next != copied.end() && next->begin <= address)) continue;
        if (!omitted.empty() && omitted.back().first + omitted.back().second == address) {
            omitted.back().second += size;
        } else {
            omitted.emplace_back(address, size);
        }
    }
    return omitted;
}

bool read_baseline_page(const MemoryBaseline& baseline, uint64_t address, PageWords& page) {
    if (const auto copy = baseline.shared_pages.find(address); copy != baseline.shared_pages.end()) {
        page = copy->second;
        return true;
    }
    return baseline.fork && read_page(baseline.fork->memory, address, page);
}

std::vector<uint64_t> find_written_shared_pages(Thread& thread) {
    std::vector<uint64_t> addresses;
    PageWords now;
    for (const auto& [address, before] : thread.process.address_space->baseline.shared_pages)
        if (read_page(thread.process.memory, address, now) && now != before) addresses.push_back(address);
    return addresses;
}

}  // namespace

std::unique_ptr<FrozenFork> make_frozen_fork(Thread& thread, const AddressRanges& private_mappings,
                                             const AddressRanges& dropped_mappings) {
    std::unique_ptr<FrozenFork> fork = fork_process(thread);
    if (const AddressRanges omitted = fork ? find_omitted_mappings(*fork, private_mappings) : AddressRanges();
        !omitted.empty()) {
        for (const auto& [address, size] : omitted)
            thread.inject_syscall(SYS_madvise, {address, size, MADV_DOFORK});
        fork = fork_process(thread);
        for (const auto& [address, size] : omitted)
            thread.inject_syscall(SYS_madvise, {address, size, MADV_DONTFORK});
    }
    if (!fork) return nullptr;

    // It must not keep pipes open, nor locks held, nor System V segments attached.
    Tracee tracee(thread.ptrace.reaper, fork->get_id());
    const auto inject = [&](long number, const SyscallArgs& args) {
        thread.ptrace.start_syscall(tracee, thread.registers, number, args);
        return thread.ptrace.finish_syscall(tracee, init_pid);
    };
    for (const auto& [address, size] : dropped_mappings) inject(SYS_munmap, {address, size});
    return inject(SYS_close_range, {0, UINT32_MAX}) == 0 ? std::move(fork) : nullptr;
}

std::vector<uint64_t> list_unshared_pages(const Thread& thread) {
    return scan_pages(thread, true).private_pages;
}

void renew_baseline(Thread& thread) {
    MemoryBaseline& baseline = thread.process.address_space->baseline;
    const PageScan scan = scan_pages(thread, baseline.fork || baseline.is_fork);
    const std::pair last_event{thread.id, thread.state.event_count};
    if (std::exchange(baseline.last_event, last_event) != last_event) baseline.earlier_pages.clear();
    merge_into(baseline.earlier_pages, scan.private_pages);

    baseline.fork.reset();
    baseline.fork = make_frozen_fork(thread, scan.private_mappings, scan.shared_mappings);
    thread.shared.has_frozen_forks = true;
    baseline.shared_pages.clear();
    for (const uint64_t address : sample_evenly(scan.shared_pages, max_copied_shared_pages))
        read_page(thread.process.memory, address, baseline.shared_pages[address]);
}

MemoryChanges collect_memory_changes(Thread& thread) {
    MemoryBaseline& baseline = thread.process.address_space->baseline;
    constexpr size_t max_word_count = 48;
    const PageScan scan = scan_pages(thread, baseline.fork != nullptr);
    MemoryChanges changes{.pages = std::exchange(baseline.earlier_pages, {})};
    merge_into(changes.pages, scan.private_pages);
    merge_into(changes.pages, scan.shared_pages);
    // The thread's stack may have been deeper at the baseline.
    for (const auto& [address, size] : scan.dead_stacks)
        changes.pages.erase(std::ranges::lower_bound(changes.pages, address),
                            std::ranges::lower_bound(changes.pages, address + size));
    for (const uint64_t stack_pointer : scan.stack_pointers)
        if (stack_pointer != thread.registers.rsp &&
            std::ranges::binary_search(changes.pages, page_floor(stack_pointer - RED_ZONE_SIZE)))
            changes.other_stack_pointers.push_back(stack_pointer);

    std::vector<uint64_t> compared(std::from_range, sample_evenly(scan.private_pages, max_compared_pages));
    const std::vector<uint64_t> written_shared_pages = find_written_shared_pages(thread);
    compared.append_range(sample_evenly(written_shared_pages, max_compared_pages));
    // A page with few changed words holds counters, and one with many holds bulk data.
    constexpr size_t max_words_per_page = 8;
    const uint64_t live_stack = thread.registers.rsp - RED_ZONE_SIZE;
    if (!std::ranges::contains(compared, page_floor(thread.registers.rsp)))
        compared.push_back(page_floor(thread.registers.rsp));
    std::vector<uint64_t> words;
    for (const uint64_t address : compared) {
        PageWords before, now;
        if (!read_baseline_page(baseline, address, before) || !read_page(thread.process.memory, address, now))
            continue;
        std::vector<uint64_t> changed;
        for (size_t index = address == page_floor(live_stack) ? (live_stack - address) / 8 : 0;
             index < now.size(); index++)
            if (before[index] != now[index]) changed.push_back(address + index * sizeof(uint64_t));
        words.append_range(sample_evenly(changed, compared.size() > 4 ? max_words_per_page : max_word_count));
    }
    changes.word_addresses.assign_range(sample_evenly(words, max_word_count));
    return changes;
}

}  // namespace reprise
