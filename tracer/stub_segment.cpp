#include "tracer/stub_segment.hpp"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "base/error.hpp"

namespace reprise {
namespace {

bool is_attached(const void* result) { return reinterpret_cast<intptr_t>(result) != -1; }

int make_segment(size_t size) {
    if (::getauxval(AT_SYSINFO_EHDR) == STUB_BASE)
        fail("Reprise cannot run under Reprise: a process has only one tracer, and the outer run covers all");
    const int id = ::shmget(IPC_PRIVATE, size, 0700 | SHM_NORESERVE);
    if (id < 0)
        fail_errno("cannot create {} MiB of System V shared memory (allow shmget; see kernel.shmmax)",
                   size >> 20);
    return id;
}

// Each word of the table is the distance from itself to its symbol.
StubExports read_exports(const std::byte* image) {
    const uint64_t table = reinterpret_cast<const Elf64_Ehdr*>(image)->e_entry;
    std::array<uint32_t, sizeof(StubExports) / sizeof(uint32_t)> words{};
    std::memcpy(words.data(), image + table, sizeof words);
    for (size_t i = 0; i < words.size(); i++) words[i] += static_cast<uint32_t>(table + i * sizeof(uint32_t));
    return std::bit_cast<StubExports>(words);
}

// Nothing is imported, so all are relative to the base.
void relocate(std::byte* image, const StubExports& exports) {
    const std::span relocations(reinterpret_cast<const Elf64_Rela*>(image + exports.relocations_begin),
                                reinterpret_cast<const Elf64_Rela*>(image + exports.relocations_end));
    for (const Elf64_Rela& relocation : relocations) {
        const int64_t address = STUB_BASE + relocation.r_addend;
        std::memcpy(image + relocation.r_offset, &address, sizeof address);
    }
}

}  // namespace

void load_frame(Registers& registers, const StubFrame& frame) {
    std::tie(registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9) =
        std::tuple_cat(frame.args);
    std::tie(registers.rbx, registers.rbp, registers.r12, registers.r13, registers.r14, registers.r15) =
        std::tie(frame.rbx, frame.rbp, frame.r12, frame.r13, frame.r14, frame.r15);
    registers.orig_rax = frame.rax;
    registers.rcx = registers.rip = frame.rip;
    registers.r11 = registers.eflags = frame.flags;
    registers.rsp = frame.rsp;
}

void StubSegment::Detach::operator()(std::byte* start) const { ::shmdt(start); }

size_t StubSegment::compute_size(size_t state_size) { return page_ceil(STUB_STATE_OFFSET + state_size); }

StubSegment::StubSegment(std::span<const std::byte> image, size_t state_size)
    : size_(compute_size(state_size)), id_(make_segment(size_)), user_(::geteuid()) {
    void* start = ::shmat(id_, nullptr, 0);
    const int cause = errno;
    // Linux lets a removed segment be attached for as long as anyone has it, so nothing is left behind.
    ::shmctl(id_, IPC_RMID, nullptr);
    if (!is_attached(start))
        fail("cannot map {} MiB of shared memory: {}", size_ >> 20, std::strerror(cause));
    start_.reset(static_cast<std::byte*>(start));
    if (image.size() > STUB_POOL_OFFSET)
        fail("the stub exceeds its reserved address range; see tracer/stub/layout.h");
    ::madvise(start, image.size(), MADV_POPULATE_WRITE);
    std::ranges::copy(image, start_.get());
    exports_ = read_exports(start_.get());
    relocate(start_.get(), exports_);
}

bool StubSegment::is_in_stub(GuestAddress address) const {
    const auto is_between = [&](auto begin, auto end) {
        return address >= get_entry_address(begin) && address < get_entry_address(end);
    };
    return is_between(&StubExports::code_begin, &StubExports::code_end) ||
           is_between(&StubExports::trapping_begin, &StubExports::trapping_end);
}

// The pages belong to the segment, so every mapping benefits. MADV_COLLAPSE needs a mapping aligned to a huge
// page.
void StubSegment::use_huge_pages() const {
    constexpr size_t huge_page = 2 << 20;
    constexpr int collapse = 25;  // MADV_COLLAPSE, since Linux 6.1
    constexpr uint64_t aligned_address = STUB_BASE + (uint64_t{1} << 32);
    void* view = ::shmat(id_, reinterpret_cast<void*>(aligned_address), 0);
    if (!is_attached(view)) return;
    const std::unique_ptr<std::byte, Detach> start(static_cast<std::byte*>(view));
    for (const size_t offset : {0, STUB_CODE_SIZE}) ::madvise(start.get() + offset, huge_page, collapse);
}

void StubSegment::grant_access(uid_t user) {
    shmid_ds status{};
    if (user == user_ || ::shmctl(id_, IPC_STAT, &status) != 0) return;
    status.shm_perm.uid = user_ = user;
    ::shmctl(id_, IPC_SET, &status);
}

// The code goes over the entry point that the kernel chose, in a mapping that the stub throws away.
void StubSegment::boot(Tracee& tracee) const {
    constexpr uint64_t attach_and_jump = 0x90'e5ff'050f'e089'44;  // mov %r12d, %eax; syscall; jmp *%rbp
    Registers registers = tracee.get_registers();
    registers.rip &= ~uint64_t{7};
    tracee.poke(GuestAddress{registers.rip}, attach_and_jump);
    registers.r12 = SYS_shmat;
    registers.rdi = static_cast<uint64_t>(id_);
    registers.rsi = STUB_BASE;
    registers.rdx = SHM_EXEC;
    registers.rbp = value(get_entry_address(&StubExports::boot_entry));
    registers.rbx = registers.rsp;
    tracee.set_registers(registers);
}

bool StubSegment::attach_here() const {
    return is_attached(::shmat(id_, reinterpret_cast<void*>(STUB_BASE), SHM_EXEC)) &&
           ::mmap(reinterpret_cast<void*>(STUB_BASE + STUB_PRIVATE_OFFSET), STUB_PRIVATE_SIZE,
                  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                  0) != MAP_FAILED;
}

}  // namespace reprise
