#include "detcore/code/content_digest.hpp"

#define XXH_INLINE_ALL
#include <unistd.h>
#include <xxhash.h>

#include <chrono>
#include <map>
#include <vector>

#include "base/fields.hpp"
#include "base/files.hpp"
#include "tracer/code/site_cache.hpp"

namespace reprise {
namespace {

uint64_t digest_whole_file(int fd) {
    std::vector<char> chunk(128 << 10);
    uint64_t digest = 0;
    ssize_t size = 0;
    for (off_t offset = 0; (size = ::pread(fd, chunk.data(), chunk.size(), offset)) > 0; offset += size)
        digest = XXH3_64bits_withSeed(chunk.data(), static_cast<size_t>(size), digest);
    return digest;
}

// The guest waits for the digest, which takes 30 ms for a compiler or a JavaScript runtime.
uint64_t load_or_compute_digest(int fd, const FileKey& key) {
    constexpr uint64_t min_stored_size = 1 << 20;
    constexpr size_t max_stored_count = 4096;
    if (key.size < min_stored_size) return digest_whole_file(fd);
    const SiteCache cache(get_state_directory() + "/digests");
    if (const auto digest = parse_number<uint64_t>(cache.load_bytes(key).value_or(""))) return *digest;
    const uint64_t digest = digest_whole_file(fd);
    cache.store_bytes(key, std::to_string(digest));
    cache.prune(max_stored_count);
    return digest;
}

}  // namespace

uint64_t compute_content_digest(int fd) {
    struct stat status{};
    if (::fstat(fd, &status) != 0) return 1;
    const FileKey key = FileKey::from_stat(status);
    constexpr uint64_t max_hashed_size = 256 << 20;
    if (key.size > max_hashed_size)
        return XXH3_64bits_withSeed(&key.size, sizeof key.size, static_cast<uint64_t>(key.mtime_ns)) | 1;

    // Runs come one after another, and map much the same files.
    static std::map<FileKey, uint64_t> cache;
    if (const auto found = cache.find(key); found != cache.end()) return found->second;
    // Another change within the same tick of the file system's clock would keep the key.
    const std::chrono::nanoseconds age =
        std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(key.ctime_ns);
    if (age <= std::chrono::seconds(2)) return digest_whole_file(fd) | 1;
    // A data file can change through a mapping without a new ctime, so only a program's digest is stored.
    const bool is_program = (status.st_mode & S_IXUSR) != 0;
    return cache[key] = (is_program ? load_or_compute_digest(fd, key) : digest_whole_file(fd)) | 1;
}

}  // namespace reprise
