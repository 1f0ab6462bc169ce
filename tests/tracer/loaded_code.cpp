#include "tests/tracer/loaded_code.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <sstream>

#include "base/files.hpp"
#include "tests/support/command.hpp"
#include "tracer/code/elf_file.hpp"

// A fake stub that counts its calls. It changes no flags, and is entered as PatchTarget describes.
asm(R"(
    .macro count_call
    mov counted_stub_calls(%rip), %r11
    lea 1(%r11), %r11
    mov %r11, counted_stub_calls(%rip)
    .endm
    .macro emulate name, value, length
    \name: count_call
    mov (%rsp), %rax
    lea \length(%rax), %rax
    mov %rax, (%rsp)
    mov $\value, %eax
    ret $128
    .endm
    .pushsection .text
    counting_syscall_entry: count_call
    mov %rcx, counted_stub_return(%rip)
    syscall
    jmp *counted_stub_return(%rip)
    emulate counting_cpuid_entry, 1, 2
    emulate counting_rdtsc_entry, 2, 2
    emulate counting_rdtscp_entry, 3, 3
    .popsection
    .lcomm counted_stub_calls, 8
    .lcomm counted_stub_return, 8
)");

extern "C" {
extern const char counting_syscall_entry, counting_cpuid_entry, counting_rdtsc_entry, counting_rdtscp_entry;
extern volatile long counted_stub_calls;
}

namespace reprise {
namespace {

constexpr size_t file_capacity = 256 << 20;
constexpr size_t pool_capacity_bytes = 1 << 20;

GuestAddress to_address(const void* pointer) { return GuestAddress{reinterpret_cast<uint64_t>(pointer)}; }

// Before anything asks for get_state_directory(), so that no test reads or fills the user's cache.
const ScratchDirectory state_directory;
const int setenv_result = ::setenv("REPRISE_STATE_DIR", state_directory.path().c_str(), 1);

}  // namespace

FileKey get_file_key(const std::string& path) {
    struct stat status{};
    REQUIRE(::stat(path.c_str(), &status) == 0);
    return FileKey::from_stat(status);
}

std::map<std::string, uint64_t> read_symbols(const std::string& path) {
    std::istringstream lines(run_native({"nm", "--defined-only", path}).out);
    std::map<std::string, uint64_t> symbols;
    uint64_t address = 0;
    for (std::string type, name; lines >> std::hex >> address >> type >> name;) symbols[name] = address;
    return symbols;
}

std::string find_system_library(const std::string& name) {
    const std::string line = run_native({"cc", "-print-file-name=" + name}).out;
    return line.substr(0, line.find('\n'));
}

LoadedCode::LoadedCode(const std::string& path, bool detours, size_t pool_size)
    : path_(path), symbols_(read_symbols(path)), memory_(::getpid()) {
    base_ = to_address(
        ::mmap(nullptr, file_capacity + pool_capacity_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    pool_ = base_ + file_capacity;
    auto* pool = reinterpret_cast<std::byte*>(pool_);
    REQUIRE(::mprotect(pool, pool_capacity_bytes, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    // The first of the pool's addresses is out of reach.
    patcher_.emplace(PatchTarget{{pool, pool_size},
                                 {GuestAddress{0x7f000000}, pool_},
                                 to_address(&counting_syscall_entry),
                                 to_address(&counting_cpuid_entry),
                                 to_address(&counting_rdtsc_entry),
                                 to_address(&counting_rdtscp_entry),
                                 detours});
}

LoadedCode::~LoadedCode() { ::munmap(reinterpret_cast<void*>(base_), file_capacity + pool_capacity_bytes); }

bool LoadedCode::map() { return map_as(path_, get_file_key(path_)); }

bool LoadedCode::map_as(const std::string& path, const FileKey& key) {
    const UniqueFd file = open_file(path_, O_RDONLY);
    const ElfFile elf(open_file(path_, O_RDONLY), get_file_key(path_).size);
    for (const Elf64_Phdr& segment : elf.segments()) {
        if (segment.p_type != PT_LOAD || segment.p_filesz == 0) continue;
        const GuestAddress start = to_guest_address(page_floor(segment.p_vaddr));
        const uint64_t size = segment.p_vaddr % page_size + segment.p_filesz;
        const uint64_t offset = page_floor(segment.p_offset);
        const bool is_code = segment.p_flags & PF_X;
        REQUIRE(::mmap(reinterpret_cast<void*>(start), size, PROT_READ | (is_code ? PROT_EXEC : PROT_WRITE),
                       MAP_PRIVATE | MAP_FIXED, file.get(), static_cast<off_t>(offset)) != MAP_FAILED);
        if (is_code) text_ = {start, size, offset};
    }
    return patcher_->on_mapped(memory_, code_, path, key, text_.start, text_.size, text_.offset);
}

long LoadedCode::call(const std::string& name, long argument) const {
    return reinterpret_cast<long (*)(long)>(find_symbol(name))(argument);
}

long LoadedCode::count_stub_calls(const std::string& name, long argument) const {
    const long before = counted_stub_calls;
    call(name, argument);
    return counted_stub_calls - before;
}

void LoadedCode::trap(GuestAddress site, const std::vector<GuestAddress>& resume_points) {
    patcher_->on_trap(memory_, code_, site, resume_points);
}

}  // namespace reprise
