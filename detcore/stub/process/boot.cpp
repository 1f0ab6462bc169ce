// The second half of an exec: the address space and the first stack, laid out the same in every run.
#include <sys/mman.h>
#include <sys/prctl.h>

#include "detcore/abi/entropy.hpp"
#include "detcore/stub/fs/inherited_descriptors.hpp"
#include "detcore/stub/process/address_space.hpp"
#include "detcore/stub/process/elf_loader.hpp"
#include "detcore/stub/process/exec.hpp"
#include "detcore/stub/record/recorded_results.hpp"
#include "tracer/guest_address.hpp"

namespace reprise::stub {
namespace {

constexpr uint64_t user_space_end = 0x7fff'ffff'f000;
constexpr uint64_t initial_stack_size = 128 << 10;

// The initial stack that the kernel built for the new image.
struct KernelStack {
    explicit KernelStack(const uint64_t* words) {
        const auto* strings = reinterpret_cast<const char* const*>(words + 1);
        const char* const* variables = strings + words[0] + 1;
        const char* const* end = variables;
        while (*end != nullptr) end++;
        arguments = join_strings({strings, words[0]});
        environment = join_strings({variables, end});
        auxiliary = reinterpret_cast<const Elf64_auxv_t*>(end + 1);
    }

    // The strings are contiguous, each NUL-terminated.
    static std::string_view join_strings(std::span<const char* const> strings) {
        if (strings.empty()) return {};
        return {strings.front(), std::string_view(strings.back()).end() + 1};
    }

    Elf64_auxv_t get_auxv_entry(uint64_t type) const {
        const Elf64_auxv_t* next = auxiliary;
        while (next->a_type != type && next->a_type != AT_NULL) next++;
        return {type, record_or_replay_value(query_auxiliary_vector, next->a_un)};
    }

    std::string_view arguments;
    std::string_view environment;
    const Elf64_auxv_t* auxiliary;
};

// Where the image's parts lie. Like Linux's, a seed moves whole areas by pages, and the stack by 16 bytes.
struct Layout {
    uint64_t stack_end = stack_top;
    uint64_t heap = heap_start;
};

Layout choose_layout() {
    if (!get_settings().varies_addresses || !get_shared_state().are_seeds_active()) return {};
    auto random_offset = [counter = 0](uint64_t bound) mutable {
        return hash_words(get_settings().address_seed, get_current_thread().id,
                          get_current_thread().event_count, counter++) %
               bound;
    };
    AddressSpace& space = AddressSpace::get_current();
    space.reserve({near_area.end - page_ceil(1 + random_offset(128 << 20)), near_area.end});
    space.reserve({main_area.end - page_ceil(1 + random_offset(uint64_t{1} << 36)), main_area.end});
    return {stack_top - 16 * random_offset(1 << 30), heap_start + page_floor(random_offset(1 << 30))};
}

class StackBuilder {
public:
    explicit StackBuilder(uint64_t end) : top_(reinterpret_cast<char*>(end - sizeof(uint64_t))) {}

    uint64_t top() const { return to_word(top_); }

    uint64_t push(std::string_view bytes) {
        top_ -= bytes.size();
        std::ranges::copy(bytes, top_);
        return top();
    }

    uint64_t push_c_string(std::string_view text) { return push({text.data(), text.size() + 1}); }

    // Reserves `count` words, aligned to 16 bytes.
    uint64_t* reserve_words(size_t count) {
        top_ = reinterpret_cast<char*>((top() - count * sizeof(uint64_t)) & ~uint64_t{15});
        return reinterpret_cast<uint64_t*>(top_);
    }

private:
    char* top_;
};

size_t count_strings(std::string_view strings) {
    return static_cast<size_t>(std::ranges::count(strings, '\0'));
}

uint64_t* write_string_pointers(uint64_t* list, uint64_t begin, uint64_t end) {
    for (uint64_t next = begin; next < end; next += std::strlen(reinterpret_cast<const char*>(next)) + 1)
        *list++ = next;
    *list++ = 0;
    return list;
}

void map_anonymous(uint64_t address, uint64_t size, unsigned protection, unsigned flags) {
    check_result(host_syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE | protection,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | flags, -1, 0));
}

void clear_address_space(uint64_t kept_stack) {
    const uint64_t stub_end = STUB_BASE + STUB_AREA_SIZE;
    check_result(host_syscall(SYS_mprotect, STUB_BASE, STUB_CODE_SIZE, PROT_READ | PROT_EXEC));
    check_result(host_syscall(SYS_munmap, 0, STUB_BASE));
    check_result(host_syscall(SYS_munmap, stub_end, kept_stack - stub_end));
}

ElfFile::LoadedImage load_interpreter(const PathString& name) {
    Path path(Fd::cwd, name.c_str(), Path::follow);
    const OpenImage image = open_image(path);
    const ElfFile elf(image);
    if (!elf.is_loadable()) finish_syscall(-ELIBBAD);
    const ElfFile::LoadedImage loaded = elf.load();
    host_syscall(SYS_close, image.fd);
    return loaded;
}

// Returns the stack pointer. Also passes the new addresses to the kernel, for brk and /proc.
uint64_t build_stack(const KernelStack& kernel_data, const Layout& layout,
                     const ElfFile::LoadedImage& program, uint64_t loader, bool is_executable) {
    const PendingExec& exec = get_shared_state().exec;
    std::string_view arguments = kernel_data.arguments;
    const std::string_view shebang_args = exec.shebang_args.view();
    if (!shebang_args.empty()) arguments.remove_prefix(arguments.find('\0') + 1);
    const size_t argument_count = count_strings(shebang_args) + count_strings(arguments);
    const size_t string_count = argument_count + count_strings(kernel_data.environment);
    const uint64_t size = page_ceil(shebang_args.size() + arguments.size() + kernel_data.environment.size() +
                                    string_count * sizeof(uint64_t) + initial_stack_size);
    map_anonymous(page_ceil(layout.stack_end) - size, size, is_executable ? PROT_EXEC : 0, MAP_GROWSDOWN);

    StackBuilder stack(layout.stack_end);
    prctl_mm_map mm_map{.start_code = program.begin,
                        .end_code = program.end,
                        .start_data = program.end,
                        .end_data = program.end,
                        .start_brk = layout.heap,
                        .brk = layout.heap,
                        .exe_fd = ~0U};
    const uint64_t name = mm_map.env_end = stack.push_c_string(exec.name.view());
    mm_map.arg_end = mm_map.env_start = stack.push(kernel_data.environment);
    stack.push(arguments);
    mm_map.arg_start = stack.push(shebang_args);
    const uint64_t platform = stack.push_c_string("x86_64");
    std::array<char, 16> random;
    generate_random_bytes(get_shared_state(), random.data(), random.size());

    const std::array<Elf64_auxv_t, 21> auxiliary = {{
        {AT_SYSINFO_EHDR, {STUB_BASE}},
        {AT_MINSIGSTKSZ, {signal_frame_size}},
        kernel_data.get_auxv_entry(AT_HWCAP),
        {AT_PAGESZ, {page_size}},
        {AT_CLKTCK, {100}},
        {AT_PHDR, {program.headers}},
        {AT_PHENT, {sizeof(Elf64_Phdr)}},
        {AT_PHNUM, {program.header_count}},
        {AT_BASE, {loader}},
        {AT_FLAGS, {0}},
        {AT_ENTRY, {program.entry}},
        kernel_data.get_auxv_entry(AT_UID),
        kernel_data.get_auxv_entry(AT_EUID),
        kernel_data.get_auxv_entry(AT_GID),
        kernel_data.get_auxv_entry(AT_EGID),
        kernel_data.get_auxv_entry(AT_SECURE),
        {AT_RANDOM, {stack.push({random.data(), random.size()})}},
        kernel_data.get_auxv_entry(AT_HWCAP2),
        {AT_EXECFN, {name}},
        {AT_PLATFORM, {platform}},
        {AT_NULL, {0}},
    }};
    uint64_t* words = stack.reserve_words(1 + string_count + 2 + 2 * auxiliary.size());
    *words++ = argument_count;
    words = write_string_pointers(words, mm_map.arg_start, mm_map.arg_end);
    words = write_string_pointers(words, mm_map.env_start, mm_map.env_end);
    std::memcpy(words, auxiliary.data(), sizeof auxiliary);

    mm_map.start_stack = stack.top();
    mm_map.auxv = reinterpret_cast<__u64*>(words);
    mm_map.auxv_size = sizeof auxiliary;
    if (host_syscall(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, &mm_map, sizeof mm_map, 0) != 0)
        abort_unsupported(
            "this kernel lacks prctl(PR_SET_MM_MAP), which comes with CONFIG_CHECKPOINT_RESTORE");
    return stack.top();
}

}  // namespace

void start_image(const uint64_t* kernel_stack) {
    PendingExec& exec = get_shared_state().exec;
    const KernelStack kernel_data(kernel_stack);
    const uint64_t kept_stack = page_floor(to_word(kernel_stack)) - 2 * initial_stack_size;
    clear_address_space(kept_stack);
    const Layout layout = choose_layout();

    const ElfFile elf({exec.program, &get_shared_state().inodes.entries[exec.inode]});
    // A second mapping of the trampoline pool. The program is mapped later, and replaces it if they overlap.
    if (!elf.is_position_independent())
        check_result(host_syscall(SYS_mremap, STUB_BASE + STUB_POOL_OFFSET, 0, STUB_POOL_SIZE,
                                  MREMAP_MAYMOVE | MREMAP_FIXED, STUB_LOW_POOL));
    const ElfFile::LoadedImage program = elf.load();
    PathString loader_name;
    const bool has_loader = elf.read_interpreter(loader_name);
    host_syscall(SYS_close, exec.program);
    const ElfFile::LoadedImage first = has_loader ? load_interpreter(loader_name) : program;

    const uint64_t rsp =
        build_stack(kernel_data, layout, program, has_loader ? first.bias : 0, elf.needs_executable_stack());
    check_result(host_syscall(SYS_munmap, kept_stack, user_space_end - kept_stack));
    host_syscall(SYS_prctl, PR_SET_NAME, exec.name.c_str() + (exec.name.view().rfind('/') + 1));
    constexpr uint64_t interrupts_on = 0x202;
    get_frame() = {.flags = interrupts_on, .rip = first.entry, .rsp = rsp};

    if (get_shared_state().get_current_process().address_space_id == 1) adopt_inherited_descriptors();
    exec.in_progress = false;
    if (get_settings().logs_events) upcall(UpcallKind::after_exec);
    get_current_event().digest = exec.digest;
    set_event_path(get_shared_state(), exec.path.view());
    emit_event(exec.syscall_number, exec.args, 0);
}

}  // namespace reprise::stub
