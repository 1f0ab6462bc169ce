#include "tracer/code/site_cache.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"

namespace reprise {
namespace {

// Increment when Site changes, or when a scan or a plan would give a different result.
constexpr int site_format_version = 5;

static_assert(std::has_unique_object_representations_v<Site> &&
              std::has_unique_object_representations_v<FileKey>);

// An entry is this, then the sites.
std::string make_entry_header(const FileKey& key, std::string_view sites) {
    const Sha256Digest digest =
        Sha256().update({reinterpret_cast<const char*>(&key), sizeof key}).update(sites).finish();
    return fmt::format("reprise sites {} {}\n", site_format_version, to_hex(digest));
}

// Whether applying it stays within its own bytes.
bool is_well_formed(const Site& site) {
    const Detour& detour = site.detour;
    if (detour.step_count > detour.steps.size() ||
        detour.size + site.instruction.length > std::ssize(site.bytes) ||
        site.instruction.kind > SiteKind::rdpid || site.instruction.destination > 15 ||
        (needs_trap(site.instruction.kind) && site.instruction.length < 2))
        return false;
    int size = 0;
    for (const Detour::Step step : std::span(detour.steps).first(detour.step_count)) {
        if (step.displacement_offset != 0 && step.length != short_jump_size &&
            step.displacement_offset + 4 > step.length)
            return false;
        size += step.length;
    }
    return size == detour.size &&
           (size == 0 || size >= (detour.hop_offset != 0 ? short_jump_size : near_jump_size));
}

}  // namespace

// A file that is rewritten in place replaces its own entry.
std::string SiteCache::get_entry_path(const FileKey& key) const {
    return fmt::format("{}/{:x}-{:x}", directory_, key.device, key.inode);
}

std::optional<std::string> SiteCache::load_bytes(const FileKey& key) const {
    const std::optional<std::string> entry = try_read_file(get_entry_path(key));
    if (!entry) return std::nullopt;
    const size_t header_size = entry->find('\n') + 1;
    std::string body = entry->substr(header_size);
    if (entry->substr(0, header_size) != make_entry_header(key, body)) return std::nullopt;
    return body;
}

std::optional<std::vector<Site>> SiteCache::load(const FileKey& key) const {
    const std::optional<std::string> body = load_bytes(key);
    if (!body || body->size() % sizeof(Site) != 0) return std::nullopt;
    std::vector<Site> sites(body->size() / sizeof(Site));
    std::ranges::copy(*body, reinterpret_cast<char*>(sites.data()));
    if (!std::ranges::all_of(sites, is_well_formed)) return std::nullopt;
    return sites;
}

void SiteCache::store(const FileKey& key, std::span<const Site> sites) const {
    store_bytes(key, {reinterpret_cast<const char*>(sites.data()), sites.size_bytes()});
}

void SiteCache::store_bytes(const FileKey& key, std::string_view body) const {
    ::mkdir(directory_.c_str(), 0700);
    try {
        replace_file(get_entry_path(key), make_entry_header(key, body).append(body), 0600);
    } catch (const Error&) {
        return;  // the next run scans the file again
    }
}

void SiteCache::prune(size_t max_entries) const {
    const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(directory_.c_str()), ::closedir);
    if (!directory) return;
    std::vector<std::pair<int64_t, std::string>> entries;
    while (const dirent* entry = ::readdir(directory.get()))
        if (entry->d_name[0] != '.') entries.emplace_back(0, entry->d_name);
    if (entries.size() <= max_entries) return;
    for (auto& [written, name] : entries) {
        struct stat status{};
        ::fstatat(::dirfd(directory.get()), name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
        written = FileKey::from_stat(status).mtime_ns;
    }
    std::ranges::sort(entries);
    entries.resize(entries.size() - max_entries / 2);
    for (const auto& [written, name] : entries) ::unlinkat(::dirfd(directory.get()), name.c_str(), 0);
}

}  // namespace reprise
