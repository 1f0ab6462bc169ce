// What is known of each file's sites, kept between invocations. Any failure is only a miss.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tracer/code/file_key.hpp"
#include "tracer/code/site.hpp"

namespace reprise {

class SiteCache {
public:
    // The directory is made when it is first written to.
    explicit SiteCache(std::string directory) : directory_(std::move(directory)) {}

    std::optional<std::vector<Site>> load(const FileKey& key) const;
    void store(const FileKey& key, std::span<const Site> sites) const;

    // The same for an entry of any other content.
    std::optional<std::string> load_bytes(const FileKey& key) const;
    void store_bytes(const FileKey& key, std::string_view body) const;

    // If there are more than `max_entries` entries, keeps the newest `max_entries / 2`.
    void prune(size_t max_entries) const;

private:
    std::string get_entry_path(const FileKey& key) const;

    std::string directory_;
};

}  // namespace reprise
