#include "base/file_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "base/paths.hpp"
#include "base/unique_fd.hpp"

namespace reprise {

FileTime to_file_time(const timespec& time) {
    constexpr int64_t nanoseconds = 1'000'000'000;
    constexpr int64_t max_seconds = INT64_MAX / nanoseconds - 1;
    return std::clamp<int64_t>(time.tv_sec, -max_seconds, max_seconds) * nanoseconds + time.tv_nsec;
}

FileTime get_current_file_time() {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME, &now);
    return to_file_time(now);
}

std::optional<std::vector<std::string>> try_list_directory(const std::string& path, int relative_to) {
    const UniqueFd fd(::openat(relative_to, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    std::vector<std::string> names;
    const auto add = [&](std::string_view name) {
        if (name != "." && name != "..") names.emplace_back(name);
    };
    if (!fd || !for_each_name_in(fd.get(), add)) return std::nullopt;
    return names;
}

uint64_t skip_hole(int fd, uint64_t offset) {
    const off_t data = ::lseek(fd, static_cast<off_t>(offset), SEEK_DATA);
    if (data >= 0) return static_cast<uint64_t>(data);
    return errno == ENXIO ? UINT64_MAX : offset;
}

bool read_padded(int fd, uint64_t offset, std::string& buffer) {
    size_t done = 0;
    while (done < buffer.size()) {
        const ssize_t size =
            ::pread(fd, &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
        if (size == 0) break;
        if (size < 0 && errno != EINTR) return false;
        if (size > 0) done += static_cast<size_t>(size);
    }
    std::fill(buffer.begin() + static_cast<ptrdiff_t>(done), buffer.end(), '\0');
    return true;
}

bool write_at(int fd, uint64_t offset, std::string_view bytes) {
    for (size_t done = 0; done < bytes.size();) {
        const ssize_t size =
            ::pwrite(fd, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
        if (size < 0 && errno != EINTR) return false;
        if (size > 0) done += static_cast<size_t>(size);
    }
    return true;
}

bool copy_bytes(int from, uint64_t from_offset, int to, uint64_t to_offset, uint64_t size) {
    constexpr uint64_t chunk_size = uint64_t{256} << 10;
    std::string chunk;
    for (uint64_t done = 0; done < size; done += chunk.size()) {
        if (size > chunk_size) done = skip_hole(from, from_offset + done) - from_offset;
        if (done >= size) break;
        chunk.resize(std::min(chunk_size, size - done));
        if (!read_padded(from, from_offset + done, chunk) || !write_at(to, to_offset + done, chunk))
            return false;
    }
    return true;
}

void remove_tree(const std::string& path) {
    if (::unlink(path.c_str()) == 0 || errno != EISDIR) return;
    ::chmod(path.c_str(), S_IRWXU);
    for (const std::string& name : try_list_directory(path).value_or(std::vector<std::string>()))
        remove_tree(join_path(path, name));
    ::rmdir(path.c_str());
}

}  // namespace reprise
