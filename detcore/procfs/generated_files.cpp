#include "detcore/procfs/generated_files.hpp"

#include "detcore/procfs/lookup.hpp"

namespace reprise {
namespace {

struct GeneratedText : FileState {
    std::optional<std::string> text;
};

}  // namespace

long handle_generated_read(const procfs::Sources& sources, Thread& thread, const SyscallArgs& args) try {
    const auto [fd, to, size, offset, unused, unused2] = args;
    FileDescription* file = thread.get_fd_table().find(Fd{static_cast<int>(fd)});
    if (file == nullptr) return -EBADF;
    std::optional<std::string>& text = sources.open_files.find_or_attach<GeneratedText>(*file).text;
    // As in Linux, a read at offset 0 regenerates the text.
    if (offset == 0 || !text) text = procfs::read_text(sources, thread, get_path(sources.shared, *file));
    if (!text) return -ESRCH;
    const std::string_view part = std::string_view(*text).substr(std::min(offset, text->size()), size);
    thread.process.memory.write(GuestAddress{to}, std::as_bytes(std::span(part)));
    return std::ssize(part);
} catch (const BadAddress&) {
    return -EFAULT;
}

}  // namespace reprise
