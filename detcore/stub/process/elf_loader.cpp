#include "detcore/stub/process/elf_loader.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <optional>

#include "detcore/stub/fs/descriptors.hpp"
#include "detcore/stub/process/address_space.hpp"
#include "detcore/stub/process/memory.hpp"
#include "detcore/stub/record/recorded_files.hpp"
#include "tracer/guest_address.hpp"

namespace reprise::stub {
namespace {

void warn_if_setuid(const Path& path, const FileStatus& host) {
    if (((host.stx_mode & S_ISUID) != 0 && host.stx_uid != host_syscall(SYS_geteuid)) ||
        ((host.stx_mode & S_ISGID) != 0 && host.stx_gid != host_syscall(SYS_getegid) &&
         host_syscall(SYS_geteuid) != 0))
        send_diagnostic(UpcallKind::hint, path.get_absolute(),
                        " is setuid or setgid, but no traced program can gain privileges");
}

unsigned get_protection(const Elf64_Phdr& segment) {
    return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0U) |
           ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0U) |
           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0U);
}

}  // namespace

OpenImage open_image(Path& path) {
    FileStatus host;
    check_result(path.get_status(host));
    set_event_file(host, get_or_add_inode(host));
    if (!S_ISREG(host.stx_mode)) finish_syscall(-EACCES);
    check_result(host_syscall(SYS_faccessat, path.base(), path.name(), X_OK));
    const auto open = [&] {
        return host_syscall(SYS_openat, path.base(), path.name(), O_RDONLY | O_NONBLOCK);
    };
    long result = open();
    // Linux can exec with a full descriptor table.
    const std::optional<rlimit> limit =
        result == -EMFILE ? std::optional(raise_descriptor_limit()) : std::nullopt;
    if (limit) result = open();
    if (limit && result < 0) set_descriptor_limit(*limit);
    if (result == -EACCES)
        send_diagnostic(UpcallKind::hint, path.get_absolute(), " cannot be read, so Reprise cannot run it");
    const Fd fd{static_cast<int>(check_result(result))};
    stat_host_file(fd, host);
    warn_if_setuid(path, host);

    Inode& inode = get_or_add_inode(host);
    assign_inode_number(get_shared_state(), inode, path.get_absolute());
    attach_recorded_image(
        {.fd = fd, .flags = O_RDONLY, .path = path, .host = host, .inode = inode, .is_image = true});
    if (limit) set_descriptor_limit(*limit);
    if (!path.translation().kernel_object) report_first_access(fd, path.get_absolute(), inode);
    digest_content(fd, inode);
    set_event_file(host, inode);
    get_current_event().use = PathUse::execute;
    emit_event(call_image, {}, 0);
    return {fd, &inode};
}

ElfFile::ElfFile(OpenImage image) : image_(image) {
    host_syscall(SYS_pread64, image.fd, &header_, sizeof header_, 0);
    is_elf_ = std::memcmp(header_.e_ident, ELFMAG, SELFMAG) == 0;
    const size_t table_size = header_.e_phnum * sizeof(Elf64_Phdr);
    is_loadable_ = is_elf_ && header_.e_ident[EI_CLASS] == ELFCLASS64 && header_.e_machine == EM_X86_64 &&
                   (header_.e_type == ET_EXEC || header_.e_type == ET_DYN) &&
                   table_size <= sizeof segments_ &&
                   host_syscall(SYS_pread64, image.fd, segments_.data(), table_size, header_.e_phoff) ==
                       static_cast<long>(table_size);
}

bool ElfFile::is_32_bit_loader() const {
    Elf32_Ehdr header{};
    std::memcpy(&header, &header_, sizeof header);
    if (!is_32_bit() || header.e_type != ET_DYN) return false;
    for (size_t index = 0; index < header.e_phnum; index++) {
        Elf32_Phdr segment{};
        host_syscall(SYS_pread64, image_.fd, &segment, sizeof segment,
                     header.e_phoff + index * sizeof segment);
        if (segment.p_type == PT_INTERP) return false;
    }
    return true;
}

bool ElfFile::needs_executable_stack() const {
    const auto stack = std::ranges::find(segments(), PT_GNU_STACK, &Elf64_Phdr::p_type);
    return stack != segments().end() && (stack->p_flags & PF_X) != 0;
}

bool ElfFile::read_interpreter(PathString& name) const {
    const auto segment = std::ranges::find(segments(), PT_INTERP, &Elf64_Phdr::p_type);
    if (segment == segments().end()) return false;
    std::array<char, PATH_MAX> bytes;
    const long size = host_syscall(SYS_pread64, image_.fd, bytes.data(),
                                   std::min(segment->p_filesz, bytes.size() - 1), segment->p_offset);
    bytes[static_cast<size_t>(std::max(size, 0L))] = '\0';
    return name.assign(bytes.data());
}

void ElfFile::load_segment(const Elf64_Phdr& segment, uint64_t bias) const {
    const unsigned protection = get_protection(segment);
    const uint64_t start = page_floor(bias + segment.p_vaddr);
    const uint64_t file_end = bias + segment.p_vaddr + segment.p_filesz;
    uint64_t bss_start = start;
    if (segment.p_filesz != 0) {
        const uint64_t offset = page_floor(segment.p_offset);
        bss_start = page_ceil(file_end);
        check_result(host_syscall(SYS_mmap, start, bss_start - start, protection, MAP_PRIVATE | MAP_FIXED,
                                  image_.fd, offset));
        if (segment.p_memsz > segment.p_filesz && (protection & PROT_WRITE) != 0)
            std::memset(reinterpret_cast<void*>(file_end), 0, bss_start - file_end);
        if ((protection & PROT_EXEC) != 0)
            patch_mapped_code(image_.fd, *image_.inode, start, bss_start - start, offset);
    }
    const uint64_t end = page_ceil(bias + segment.p_vaddr + segment.p_memsz);
    if (end > bss_start)
        check_result(host_syscall(SYS_mmap, bss_start, end - bss_start, protection,
                                  MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0));
}

ElfFile::LoadedImage ElfFile::load() const {
    Range span{UINT64_MAX, 0};
    uint64_t alignment = page_size;
    uint64_t headers = 0;
    for (const Elf64_Phdr& segment : segments()) {
        if (segment.p_type != PT_LOAD) continue;
        span = {std::min(span.begin, page_floor(segment.p_vaddr)),
                std::max(span.end, page_ceil(segment.p_vaddr + segment.p_memsz))};
        if (std::has_single_bit(segment.p_align)) alignment = std::max(alignment, segment.p_align);
        if (header_.e_phoff - segment.p_offset < segment.p_filesz)
            headers = header_.e_phoff - segment.p_offset + segment.p_vaddr;
    }

    AddressSpace& space = AddressSpace::get_current();
    uint64_t bias = 0;
    if (is_position_independent()) {
        const uint64_t near = space.find_free_range(near_area, span.end - span.begin, alignment);
        bias = (near != 0 ? near : space.find_free_range(main_area, span.end - span.begin, alignment)) -
               span.begin;
    }
    space.reserve({bias + span.begin, bias + span.end});
    for (const Elf64_Phdr& segment : segments())
        if (segment.p_type == PT_LOAD) load_segment(segment, bias);
    return {bias,           bias + span.begin, bias + span.end, bias + header_.e_entry,
            bias + headers, header_.e_phnum};
}

}  // namespace reprise::stub
