#include "detcore/stub/fs/inherited_descriptors.hpp"

#include "detcore/stub/fs/descriptors.hpp"
#include "detcore/stub/fs/files.hpp"
#include "detcore/stub/net/socket.hpp"
#include "detcore/stub/record/recorded_files.hpp"

namespace reprise::stub {
namespace {

void duplicate_to(Fd original, Fd fd) {
    register_duplicate(host_syscall(SYS_dup3, original, fd, 0), get_description(original), false);
}

// To observers it is an open by the command, so the file is a host input, is recorded, and is undone.
void adopt_file(const InheritedDescriptor& inherited) {
    upcall(UpcallKind::inherited_path, {to_word(inherited.fd)});
    PathString path;
    path.assign(get_shared_state().upcall.path2.view());
    const auto flags = static_cast<unsigned>(inherited.flags) & (O_ACCMODE | O_APPEND | O_PATH);
    const Fd copy{static_cast<int>(check_result(open_inherited_file(inherited.fd, path.c_str(), flags)))};
    emit_event(SYS_openat, {to_word(Fd::cwd), 0, flags}, value(inherited.fd));
    duplicate_to(copy, inherited.fd);
    host_syscall(SYS_close, copy);
    get_fd_table().close(copy);
    if (get_description(inherited.fd).kind != FileKind::file) return;
    const SyscallArgs seek{to_word(inherited.fd), to_word(inherited.offset), SEEK_SET};
    const long offset = raw_syscall(SYS_lseek, seek);
    use_file(inherited.fd, PathUse::query_metadata);
    emit_event(SYS_lseek, seek, offset);
}

void adopt_stream(const InheritedDescriptor& inherited) {
    using Kind = InheritedDescriptor::Kind;
    const FileKind kind = inherited.kind == Kind::input    ? FileKind::input
                          : inherited.kind == Kind::output ? FileKind::output
                                                           : FileKind::stream;
    FileDescription& file =
        register_file(value(inherited.fd), kind, static_cast<unsigned>(inherited.flags) & O_NONBLOCK);
    file.writable = (inherited.flags & O_ACCMODE) != O_RDONLY;
    if (inherited.kind == Kind::output) return;
    if (get_settings().host_mode != HostMode::live) use_recorded_results(file);
    if (inherited.kind == Kind::input) {
        file.channels = channel::input;
        file.inputs = InputMask{1} << inherited.input_index % max_inputs;
        file.source = Source::standard_input;
    } else {
        file.channels = channel::host;
        file.source = Source::uncontrolled;
        send_diagnostic(UpcallKind::uncontrolled,
                        "an inherited terminal, or a pipe with both ends inherited");
    }
}

void adopt_socket(const InheritedDescriptor& inherited) {
    register_socket(value(inherited.fd), get_socket_table().sockets[inherited.socket],
                    static_cast<unsigned>(inherited.flags) & O_NONBLOCK);
    FileDescription& file = get_description(inherited.fd);
    file.channels |= channel::input;
    file.inputs = InputMask{1} << inherited.input_index % max_inputs;
    file.source = Source::standard_input;
}

}  // namespace

void adopt_inherited_descriptors() {
    for (const InheritedDescriptor& inherited : get_shared_state().inherited) {
        switch (inherited.kind) {
            case InheritedDescriptor::Kind::file: adopt_file(inherited); break;
            case InheritedDescriptor::Kind::duplicate: duplicate_to(inherited.original, inherited.fd); break;
            case InheritedDescriptor::Kind::socket: adopt_socket(inherited); break;
            default: adopt_stream(inherited);
        }
    }
}

}  // namespace reprise::stub
