// The first half of an exec.
#include "detcore/stub/process/exec.hpp"

#include <charconv>

#include "detcore/stub/process/elf_loader.hpp"

namespace reprise::stub {
namespace {

using Strings = const char* const*;

constexpr std::string_view blanks = " \t";
constexpr std::string_view zero_byte{"\0", 1};

struct ShebangLine {
    std::string_view interpreter;
    std::string_view argument;
};

std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// As Linux reads it: all that follows the interpreter is one argument.
ShebangLine parse_shebang_line(std::string_view start) {
    const std::string_view line = trim(start.substr(0, start.find_first_of({"\n\0", 2})).substr(2));
    const std::string_view interpreter = line.substr(0, line.find_first_of(blanks));
    return {interpreter, trim(line.substr(interpreter.size()))};
}

void prepend_shebang_arg(std::string_view word) {
    get_shared_state().exec.shebang_args.prepend(zero_byte);
    get_shared_state().exec.shebang_args.prepend(word);
}

uint64_t hash_strings(Strings strings) {
    uint64_t hash = 0;
    for (; get_settings().logs_events && strings != nullptr && *strings != nullptr; strings++)
        hash = hash_text(hash, *strings);
    return hash;
}

// The kernel is given the loader where it could not find the one that the program names.
long replace_process(OpenImage program, const Path* loader, Strings arguments, Strings environment) {
    PendingExec& exec = get_shared_state().exec;
    exec.program = program.fd;
    exec.inode = get_shared_state().inodes.entries.get_slot(*program.inode);
    exec.user = static_cast<uid_t>(unrecorded_syscall(SYS_geteuid));
    const ProcessState& process = get_shared_state().get_current_process();
    const bool needs_tracer = process.thread_count > 1 || get_current_thread().id != process.id ||
                              process.shared_access == SharedAccess::write;
    if (needs_tracer) upcall(UpcallKind::before_exec);
    const long error =
        loader != nullptr && loader->translation().changed
            ? host_syscall(SYS_execve, loader->name(), arguments, environment)
            : host_syscall(SYS_execveat, program.fd, "", arguments, environment, AT_EMPTY_PATH);
    if (needs_tracer) upcall(UpcallKind::exec_refused);
    return error;
}

long execute_elf(OpenImage image, std::string_view path, Strings arguments, Strings environment) {
    const ElfFile elf(image);
    if (elf.is_32_bit()) {
        constexpr std::string_view reason = " is a 32-bit program, which Reprise cannot run";
        // ldd tries each installed loader in turn, and copes with a kernel that cannot run some.
        if (!elf.is_32_bit_loader()) abort_unsupported(path, reason);
        send_diagnostic(UpcallKind::hint, path, reason);
    }
    if (!elf.is_loadable()) return -ENOEXEC;
    get_shared_state().exec.program_path.assign(path);
    PathString loader_name;
    if (!elf.read_interpreter(loader_name)) return replace_process(image, nullptr, arguments, environment);
    if (loader_name.view().empty()) return -ENOEXEC;
    const Path loader(Fd::cwd, loader_name.c_str(), Path::follow);
    const EventRecord::Details failure_details = std::exchange(get_current_event(), {});
    const long result = replace_process(image, &loader, arguments, environment);
    if (result == -ENOENT) get_current_event() = failure_details;
    return result;
}

// A script's interpreter could not open it through a descriptor that the exec closes.
bool is_path_closed_on_exec() {
    const PendingExec& exec = get_shared_state().exec;
    if (exec.syscall_number != SYS_execveat || *reinterpret_cast<PathName>(exec.args[1]) == '/') return false;
    const DescriptorEntry* base = get_fd_table().find_entry(Fd{static_cast<int>(exec.args[0])});
    return base != nullptr && base->close_on_exec != 0;
}

long execute(Path& path, Strings arguments, Strings environment, int depth) {
    const OpenImage image = open_image(path);
    std::array<char, 256> bytes;
    const long size = host_syscall(SYS_pread64, image.fd, bytes.data(), bytes.size() - 1, 0);
    const std::string_view start(bytes.data(), static_cast<size_t>(std::max(size, 0L)));
    const long result =
        start.starts_with("#!") ? 0 : execute_elf(image, path.get_absolute(), arguments, environment);
    host_syscall(SYS_close, image.fd);
    if (result != 0) return result;

    constexpr int max_script_depth = 4;
    const auto [interpreter, argument] = parse_shebang_line(start);
    if (interpreter.empty()) return -ENOEXEC;
    if (depth > max_script_depth) return -ELOOP;
    if (depth == 0 && is_path_closed_on_exec()) return -ENOENT;
    if (depth == 0) prepend_shebang_arg(get_shared_state().exec.name.view());
    if (!argument.empty()) prepend_shebang_arg(argument);
    prepend_shebang_arg(interpreter);
    FixedString<256> name;
    name.assign(interpreter);
    Path next(Fd::cwd, name.c_str(), Path::follow);
    return execute(next, arguments, environment, depth + 1);
}

// Sets the path that a script's interpreter receives.
void set_exec_name(Fd base, std::string_view name) {
    PathString& text = get_shared_state().exec.name;
    text.assign({});
    if (base != Fd::cwd && !name.starts_with('/')) {
        std::array<char, 12> digits;
        text.assign("/dev/fd/");
        text.append({digits.data(), std::to_chars(digits.begin(), digits.end(), value(base)).ptr});
        if (!name.empty()) text.append("/");
    }
    if (!text.append(name)) finish_syscall(-ENAMETOOLONG);
}

}  // namespace

long sys_execveat(Fd base, PathName name, Strings arguments, Strings environment, unsigned flags) {
    if ((flags & ~unsigned{AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW}) != 0) return -EINVAL;
    PendingExec& exec = get_shared_state().exec;
    exec.syscall_number = static_cast<uint16_t>(get_frame().rax);
    exec.args = get_frame().args;
    exec.digest = hash_words(hash_strings(arguments), hash_strings(environment));
    exec.shebang_args.assign({});
    set_exec_name(base, name);

    const bool is_descriptor = *name == '\0' && (flags & AT_EMPTY_PATH) != 0;
    if (is_descriptor) get_description(base);
    Path path(base, is_descriptor ? exec.name.c_str() : name, is_descriptor ? 0 : flags);
    if (FileStatus host; !path.follows() && path.get_status(host) == 0 && S_ISLNK(host.stx_mode))
        return -ELOOP;
    exec.path.assign(path.get_absolute());
    return execute(path, arguments, environment, 0);
}

long sys_execve(PathName name, Strings arguments, Strings environment) {
    return sys_execveat(Fd::cwd, name, arguments, environment, 0);
}

}  // namespace reprise::stub
