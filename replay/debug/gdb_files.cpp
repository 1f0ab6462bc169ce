#include "replay/debug/gdb_files.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstring>

#include "base/files.hpp"
#include "replay/debug/gdb_connection.hpp"
#include "replay/debug/loaded_objects.hpp"

namespace reprise {
namespace {

// The protocol has Linux's numbers for the errors used here.
std::string format_file_error(int error) { return fmt::format("F-1,{:x}", error); }
std::string format_file_data(std::string_view bytes) { return fmt::format("F{:x};{}", bytes.size(), bytes); }

std::string read_file_range(int fd, uint64_t size, uint64_t offset) {
    constexpr uint64_t max_size = 1 << 20;
    std::string bytes(std::min(size, max_size), '\0');
    const ssize_t count = ::pread(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    return count < 0 ? format_file_error(EINVAL)
                     : format_file_data(bytes.substr(0, static_cast<size_t>(count)));
}

std::string describe_file_status(int fd) {
    struct stat status{};
    if (::fstat(fd, &status) != 0) return format_file_error(EBADF);
    // The protocol's struct stat is packed and big-endian.
    constexpr size_t mode_offset = 8;
    constexpr size_t size_offset = 28;
    std::string bytes(64, '\0');
    const uint32_t mode = htobe32(status.st_mode);
    const uint64_t size = htobe64(static_cast<uint64_t>(status.st_size));
    std::memcpy(&bytes[mode_offset], &mode, sizeof mode);
    std::memcpy(&bytes[size_offset], &size, sizeof size);
    return format_file_data(bytes);
}

}  // namespace

std::string GdbFiles::open_object(const StoppedProcess& process, const std::string& path) {
    const std::optional<std::string> host_path = find_mapped_file(process, path);
    UniqueFd file = host_path ? try_open_to_read(*host_path) : UniqueFd();
    if (!file) return format_file_error(ENOENT);
    const auto fd = static_cast<uint64_t>(file.get());
    files_[fd] = std::move(file);
    return fmt::format("F{:x}", fd);
}

std::string GdbFiles::handle_request(const StoppedProcess& process, std::string_view request) {
    const std::string_view operation = request.substr(0, request.find(':'));
    std::string_view arguments = request.substr(std::min(request.size(), operation.size() + 1));
    if (operation == "setfs") return "F0";
    if (operation == "open")
        return open_object(process, decode_hex(arguments.substr(0, arguments.find(','))));
    if (operation != "pread" && operation != "fstat" && operation != "close") return "";

    const auto file = files_.find(take_hex_number(arguments));
    if (file == files_.end()) return format_file_error(EBADF);
    if (operation == "fstat") return describe_file_status(file->second.get());
    if (operation == "pread") {
        const uint64_t size = take_hex_number(arguments);
        return read_file_range(file->second.get(), size, take_hex_number(arguments));
    }
    files_.erase(file);
    return "F0";
}

}  // namespace reprise
