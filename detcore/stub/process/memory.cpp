// Mappings.
#include "detcore/stub/process/memory.hpp"

#include <semaphore.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "detcore/abi/segment_state.hpp"
#include "detcore/stub/process/address_space.hpp"
#include "tracer/guest_address.hpp"

namespace reprise::stub {
namespace {

// Private mappings of files up to this size go to near_area.
constexpr uint64_t max_library_size = 512 << 20;

Range make_range(const void* address, size_t size) {
    return {to_word(address), to_word(address) + page_ceil(size)};
}

static_assert(STUB_STATE_OFFSET + sizeof(SegmentState) <= STUB_PRIVATE_OFFSET);
static_assert(AddressSpace::address + sizeof(AddressSpace) <=
              STUB_BASE + STUB_PRIVATE_OFFSET + STUB_PRIVATE_SIZE);

GuardedMemory& get_guarded_memory() { return *reinterpret_cast<GuardedMemory*>(GuardedMemory::address); }

void guard_generated_code(Range range, unsigned protection) {
    if ((protection & PROT_EXEC) == 0) return;
    if (!std::exchange(get_shared_state().generates_code, true))
        send_diagnostic(UpcallKind::uncontrolled, "cpuid and rdrand in generated code");
    GuardedMemory& guard = get_guarded_memory();
    const GuardedCode guarded{range.begin, range.end - range.begin, protection};
    if (guard.stop_count < get_settings().guard_stop_limit && !guard.code.full() &&
        (protection & (PROT_GROWSDOWN | PROT_GROWSUP)) == 0 &&
        unrecorded_syscall(SYS_mprotect, guarded.begin, guarded.size, guarded.get_guard_protection()) == 0)
        guard.code.push_back(guarded);
}

bool try_guard_semaphore(uint64_t page, size_t size, unsigned protection, const FileDescription& file) {
    auto& semaphores = get_guarded_memory().semaphores;
    if (!get_settings().is_real_timing || file.inode == 0 || !get_inode(file).is_named_semaphore ||
        size != sizeof(sem_t) || protection != GuardedSemaphore::protection || semaphores.full() ||
        get_shared_state().get_current_process().writes_shared_memory)
        return false;
    unrecorded_syscall(SYS_mprotect, page, page_size, PROT_NONE);
    semaphores.push_back({page, file.inode});
    return true;
}

// Before the guest changes what is mapped in `range`.
void prepare_to_remap(Range range) {
    if (range.overlaps({STUB_BASE, near_area.begin}))
        abort_unsupported("the guest tried to unmap or change the memory of Reprise's stub");
    get_guarded_memory().code.erase_if([&](const GuardedCode& guarded) {
        if (!range.overlaps({guarded.begin, guarded.begin + guarded.size})) return false;
        unrecorded_syscall(SYS_mprotect, guarded.begin, guarded.size, guarded.protection);
        return true;
    });
}

// `object` identifies what other processes could map too, and is zero for anonymous memory.
void update_shared_access(bool may_write, uint64_t object, bool is_guarded = false) {
    const bool writes_freely = may_write && !is_guarded;
    if (object != 0 && get_settings().is_real_timing)
        upcall(UpcallKind::share_memory, {object, writes_freely});
    ProcessState& process = get_shared_state().get_current_process();
    process.shared_access =
        std::max(process.shared_access, may_write ? SharedAccess::write : SharedAccess::read);
    process.writes_shared_memory |= writes_freely;
}

// After the guest has unmapped or replaced `range`.
void forget_semaphores(Range range) {
    get_guarded_memory().semaphores.erase_if([&](const GuardedSemaphore& guarded) {
        return range.overlaps({guarded.page, guarded.page + page_size});
    });
}

// Before the guest moves or reprotects `range`. Its semaphores become ordinary shared memory.
void unguard_semaphores(Range range) {
    for (const GuardedSemaphore& guarded : get_guarded_memory().semaphores) {
        if (!range.overlaps({guarded.page, guarded.page + page_size})) continue;
        unrecorded_syscall(SYS_mprotect, guarded.page, page_size, GuardedSemaphore::protection);
        update_shared_access(true, guarded.inode);
    }
    forget_semaphores(range);
}

void add_writable_file_mapping(const WritableFileMapping& mapping) {
    AddressSpace& space = AddressSpace::get_current();
    if (mapping.range.begin >= mapping.range.end || !is_corrected(Correction::mapped_write_times)) return;
    space.has_writable_file_mappings = true;
    space.get_writable_file_mappings().push_back(mapping);
}

// Stores through a mapping are invisible to the stub, so the files in `range` count as written, unless the
// guest has set their mtime since it last wrote them. Returns the last such mapping's inode, or zero.
Slot flush_mapped_writes(Range range, bool unmaps) {
    AddressSpace& space = AddressSpace::get_current();
    if (!space.has_writable_file_mappings) return 0;
    auto& mappings = space.get_writable_file_mappings();
    Slot last_inode = 0;
    for (uint32_t index = mappings.size(); index-- > 0;) {
        const WritableFileMapping mapping = mappings.begin()[index];
        if (!mapping.range.overlaps(range)) continue;
        last_inode = mapping.inode;
        if (Inode& inode = get_shared_state().inodes.entries[mapping.inode]; !inode.has_explicit_mtime)
            mark_written(get_shared_state(), inode);
        if (!unmaps) continue;
        mappings.erase(mappings.begin() + index);
        add_writable_file_mapping({{mapping.range.begin, range.begin}, mapping.inode});
        add_writable_file_mapping({{range.end, mapping.range.end}, mapping.inode});
    }
    return last_inode;
}

uint64_t choose_address(size_t size, unsigned flags) {
    const AddressSpace& space = AddressSpace::get_current();
    size = page_ceil(size);
    // As Linux does, so that huge pages can back it.
    constexpr uint64_t huge_page = 2 << 20;
    const uint64_t alignment = size % huge_page == 0 || (flags & MAP_HUGETLB) != 0 ? huge_page : page_size;
    uint64_t address = 0;
    if ((flags & (MAP_TYPE | MAP_ANONYMOUS | MAP_32BIT)) == MAP_PRIVATE && size <= max_library_size)
        address = space.find_free_range(near_area, size, alignment);
    if (address == 0)
        address = space.find_free_range((flags & MAP_32BIT) != 0 ? low_area : main_area, size, alignment);
    if (address == 0) finish_syscall(-ENOMEM);
    return address;
}

long create_mapping(void* hint, size_t size, unsigned protection, unsigned flags, Fd fd, off_t offset) {
    const auto map_at = [&](uint64_t address, unsigned extra_flags) {
        return host_syscall(SYS_mmap, address, size, protection, flags | extra_flags, fd, offset);
    };
    if ((flags & MAP_FIXED) != 0) prepare_to_remap(make_range(hint, size));
    if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0) return map_at(to_word(hint), 0);
    if (hint != nullptr) {
        constexpr uint64_t lowest_address = 0x10000;
        const long result = map_at(std::max(page_floor(to_word(hint)), lowest_address), MAP_FIXED_NOREPLACE);
        if (result >= 0) return result;
    }
    return map_at(choose_address(size, flags), MAP_FIXED_NOREPLACE);
}

}  // namespace

void digest_content(Fd fd, Inode& inode) {
    if (!get_settings().logs_events || inode.guest_wrote) return;
    if (inode.content_digest == 0)
        inode.content_digest = to_word(upcall(UpcallKind::digest_file, {to_word(fd)}));
    add_to_digest(&inode.content_digest, sizeof inode.content_digest);
}

void patch_mapped_code(Fd fd, const Inode& inode, uint64_t address, uint64_t size, uint64_t offset) {
    PatchFreeCode& patch_free = get_shared_state().patch_free_code;
    const Slot slot = get_shared_state().inodes.entries.get_slot(inode);
    if (inode.patch_free_generation == patch_free.generation && !inode.guest_wrote &&
        !patch_free.unreported.full()) {
        patch_free.unreported.push_back({get_current_thread().id, slot, address, size, offset});
    } else {
        upcall(UpcallKind::patch, {to_word(fd), slot, address, size, offset});
    }
}

long sys_mmap(void* hint, size_t size, unsigned protection, unsigned flags, Fd fd, off_t offset) {
    const bool is_shared = (flags & MAP_TYPE) != MAP_PRIVATE;
    if ((flags & MAP_ANONYMOUS) != 0) get_current_event().unused_args = 2;
    const FileDescription* file = (flags & MAP_ANONYMOUS) == 0 ? &use_file(fd, PathUse::map) : nullptr;
    // mprotect can make it writable later.
    const bool may_write = file != nullptr && is_shared && file->writable;
    if (may_write && offset >= 0) notify_before_write(fd, *file, offset, page_ceil(size));

    const auto address =
        static_cast<uint64_t>(check_result(create_mapping(hint, size, protection, flags, fd, offset)));
    AddressSpace::get_current().reserve({address, address + page_ceil(size)});
    forget_semaphores({address, address + page_ceil(size)});
    if (is_shared && file == nullptr) update_shared_access(true, 0);
    if (is_shared && file != nullptr)
        update_shared_access(may_write, file->inode, try_guard_semaphore(address, size, protection, *file));

    const bool is_regular = file != nullptr && file->inode != 0 && !file->kernel_object;
    AddressSpace::get_current().may_write_host_files |=
        may_write && is_regular && !get_inode(*file).guest_created;
    if (is_regular) digest_content(fd, get_inode(*file));
    if ((flags & MAP_FIXED) != 0) flush_mapped_writes(make_range(hint, size), true);
    if (may_write && (protection & PROT_WRITE) != 0) {
        mark_file_written(*file);
        if (is_regular) add_writable_file_mapping({{address, address + page_ceil(size)}, file->inode});
    }
    if (is_regular && !is_shared && (protection & PROT_EXEC) != 0) {
        patch_mapped_code(fd, get_inode(*file), address, size, static_cast<uint64_t>(offset));
    } else {
        guard_generated_code({address, address + page_ceil(size)}, protection);
    }
    return static_cast<long>(address);
}

long sys_munmap(void* address, size_t size) {
    if (get_shared_state().has_frozen_forks &&
        (size > max_library_size || make_range(address, size).overlaps(near_area)))
        upcall(UpcallKind::unmap_file);
    prepare_to_remap(make_range(address, size));
    check_result(forward_syscall());
    AddressSpace::get_current().release(make_range(address, size));
    forget_semaphores(make_range(address, size));
    flush_mapped_writes(make_range(address, size), true);
    return 0;
}

long sys_msync(void* address, size_t size, unsigned /*flags*/) {
    check_result(forward_syscall());
    flush_mapped_writes(make_range(address, size), false);
    return 0;
}

// See detcore/abi/memory_calls.hpp. A replay applies the advice too, since it can split a mapping.
long sys_madvise(void* address, size_t size, int advice) {
    const long result = forward_syscall();
    if (is_replaying() && result != -EINVAL) unrecorded_syscall(SYS_madvise, address, size, advice);
    return result;
}

long sys_brk(void* /*address*/) {
    const long program_break = forward_syscall();
    return is_replaying() && program_break > 0 ? unrecorded_syscall(SYS_brk, program_break) : program_break;
}

long sys_mprotect(void* address, size_t size, unsigned protection) {
    prepare_to_remap(make_range(address, size));
    unguard_semaphores(make_range(address, size));
    check_result(forward_syscall());
    guard_generated_code(make_range(address, size), protection);
    return 0;
}

long sys_mremap(void* address, size_t old_size, size_t size, unsigned flags, void* target) {
    prepare_to_remap(make_range(address, old_size));
    // An old_size of zero duplicates a shared mapping.
    unguard_semaphores(make_range(address, std::max<size_t>(old_size, 1)));
    if (size > old_size && get_settings().notifies_changes &&
        AddressSpace::get_current().may_write_host_files)
        upcall(UpcallKind::widen_mapping, {to_word(address), page_ceil(size)});
    long result = -ENOMEM;
    if ((flags & MREMAP_FIXED) != 0) {
        prepare_to_remap(make_range(target, size));
        result = forward_syscall();
    } else {
        get_current_event().unused_args = 1;
        if ((flags & MREMAP_DONTUNMAP) == 0)
            result = host_syscall(SYS_mremap, address, old_size, size, flags & ~unsigned{MREMAP_MAYMOVE});
        if (result == -ENOMEM && (flags & MREMAP_MAYMOVE) != 0)
            result = host_syscall(SYS_mremap, address, old_size, size, flags | MREMAP_FIXED,
                                  choose_address(size, 0));
    }
    const auto new_address = static_cast<uint64_t>(check_result(result));
    if (old_size != 0 && (flags & MREMAP_DONTUNMAP) == 0)
        AddressSpace::get_current().release(make_range(address, old_size));
    AddressSpace::get_current().reserve({new_address, new_address + page_ceil(size)});
    forget_semaphores({new_address, new_address + page_ceil(size)});
    if (const Slot inode = flush_mapped_writes(make_range(address, old_size), true))
        add_writable_file_mapping({{new_address, new_address + page_ceil(size)}, inode});
    return result;
}

long sys_shmat(int id, void* requested, unsigned flags) {
    const size_t size = to_word(check_result(upcall(UpcallKind::attach_segment, {to_word(id), flags})));
    const uint64_t real_id = get_shared_state().upcall.args[0];
    if (requested == nullptr && (flags & SHM_REMAP) != 0) return -EINVAL;
    if ((flags & SHM_REMAP) != 0) prepare_to_remap(make_range(requested, size));
    const uint64_t attach_address =
        requested != nullptr ? to_word(requested) : choose_address(size, MAP_SHARED);
    const long address = check_result(host_syscall(SYS_shmat, real_id, attach_address, flags));
    AddressSpace::get_current().reserve({to_word(address), to_word(address) + page_ceil(size)});
    forget_semaphores({to_word(address), to_word(address) + page_ceil(size)});
    update_shared_access((flags & SHM_RDONLY) == 0, max_inodes + to_word(id));
    return address;
}

long sys_shmdt(void* address) {
    const size_t size = to_word(check_result(upcall(UpcallKind::detach_segment, {to_word(address)})));
    check_result(forward_syscall());
    // The guest may have mapped something else over a part of it.
    const Range range = make_range(address, size);
    const long probe = host_syscall(SYS_mmap, address, size, PROT_NONE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    if (probe >= 0 && host_syscall(SYS_munmap, address, size) == 0)
        AddressSpace::get_current().release(range);
    return 0;
}

long sys_mincore(void* /*address*/, size_t size, uint8_t* resident) {
    check_result(forward_syscall());
    std::fill_n(resident, page_ceil(size) / page_size, 1);
    return 0;
}

}  // namespace reprise::stub
