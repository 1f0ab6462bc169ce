#include "tracer/code/known_files.hpp"

#include <ctime>

#include "base/files.hpp"
#include "tracer/code/site_finder.hpp"

namespace reprise {
namespace {

constexpr int64_t recent_modification_seconds = 30;
constexpr size_t max_cached_files = 4096;
constexpr size_t max_open_finders = 8;

size_t add_site(KnownFile& file, const Site& site) {
    file.sites.push_back(site);
    return file.indexes[site.offset] = file.sites.size() - 1;
}

}  // namespace

KnownFiles::KnownFiles() : cache_(get_state_directory() + "/code") {}
KnownFiles::~KnownFiles() = default;

SiteFinder* KnownFiles::get_finder(const FileKey& key, const std::string& path) {
    for (const auto& [finder_key, finder] : finders_)
        if (finder_key == key) return finder.get();
    UniqueFd file = try_open_to_read(path);
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) return nullptr;
    // A new link or mode changes the ctime, and none of the code.
    FileKey found = FileKey::from_stat(status);
    found.ctime_ns = key.ctime_ns;
    if (key.is_content_key() ? found.size != key.size : found != key) return nullptr;
    if (finders_.size() == max_open_finders) finders_.erase(finders_.begin());
    return finders_.emplace_back(key, std::make_unique<SiteFinder>(std::move(file), key.size)).second.get();
}

KnownFile& KnownFiles::get_or_scan(const std::string& path, const FileKey& key) {
    KnownFile& file = files_[key];
    if (file.is_scanned) return file;
    file.key = key;
    file.name = file.path = path.starts_with("/proc/") ? try_read_link(path).value_or(path) : path;
    if (key.is_content_key()) file.name = try_read_file(file.path + original_name_suffix).value_or(file.path);
    file.is_recently_modified =
        std::abs(std::time(nullptr) - key.ctime_ns / 1'000'000'000) < recent_modification_seconds;

    std::optional<std::vector<Site>> sites = file.is_recently_modified ? std::nullopt : cache_.load(key);
    file.is_saved = sites.has_value();
    if (!sites) {
        SiteFinder* finder = get_finder(key, path);
        if (finder == nullptr) return file;
        sites = finder->find_trap_sites();
        if (finder->has_shrunk()) return file;
        has_new_files_ |= !file.is_recently_modified;
    }
    for (const Site& site : *sites) add_site(file, site);
    file.is_scanned = true;
    return file;
}

size_t KnownFiles::get_or_plan_site(KnownFile& file, uint64_t offset) {
    if (const auto known = file.indexes.find(offset); known != file.indexes.end()) return known->second;
    SiteFinder* finder = get_finder(file.key, file.path);
    if (finder == nullptr) return add_site(file, {.offset = offset});
    file.is_saved = false;
    return add_site(file, finder->find_site(offset, file.sites));
}

void KnownFiles::save() {
    for (auto& [key, file] : files_)
        if (file.is_scanned && !file.is_recently_modified && !std::exchange(file.is_saved, true))
            cache_.store(key, file.sites);
    if (std::exchange(has_new_files_, false)) cache_.prune(max_cached_files);
}

}  // namespace reprise
