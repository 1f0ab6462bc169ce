// The files that a run has mapped executable, each with the sites known so far, from the cache or a scan.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "tracer/code/site_cache.hpp"

namespace reprise {

class SiteFinder;

// Beside a copy that is known by its content, a file with this suffix may hold the path of its original.
constexpr const char* original_name_suffix = ".name";

struct KnownFile {
    FileKey key;
    std::string path;  // to open it again, if it is still there
    std::string name;  // equal to `path`, unless this is a recorded copy of another file
    // Changed moments ago. Time stamps are coarse, so it may change again and keep its key.
    bool is_recently_modified = false;
    bool is_scanned = false;
    bool is_saved = false;
    std::vector<Site> sites;                       // only ever appended to
    std::unordered_map<uint64_t, size_t> indexes;  // into `sites`, by file offset
    size_t times_mapped = 0;
    std::vector<size_t> trapped;  // the sites that have trapped in this run, in that order
};

class KnownFiles {
public:
    KnownFiles();
    ~KnownFiles();

    // Scans the file unless it is known.
    KnownFile& get_or_scan(const std::string& path, const FileKey& key);

    // The index of the site at this offset, which is planned unless it is known.
    size_t get_or_plan_site(KnownFile& file, uint64_t offset);

    void save();

private:
    // Null if the file at `path` is not that file any more.
    SiteFinder* get_finder(const FileKey& key, const std::string& path);

    SiteCache cache_;
    bool has_new_files_ = false;
    std::map<FileKey, KnownFile> files_;
    // The last few, each with a descriptor.
    std::vector<std::pair<FileKey, std::unique_ptr<SiteFinder>>> finders_;
};

}  // namespace reprise
