#include "detcore/fs/tmpdir_retention.hpp"

#include <unistd.h>

#include <string>

namespace reprise {
namespace {

// By the Cache Directory Tagging Specification, such a directory holds only data that can be regenerated.
bool is_in_cache_directory(std::string_view path) {
    while (path.contains('/')) {
        path = path.substr(0, path.rfind('/'));
        if (::access((std::string(path) + "/CACHEDIR.TAG").c_str(), F_OK) == 0) return true;
    }
    return false;
}

}  // namespace

void TmpdirRetention::on_input_removed(std::string_view path) {
    has_removed_input_ = has_removed_input_ || !is_in_cache_directory(path);
}

void TmpdirRetention::on_input_overwritten(std::string_view path) {
    has_overwritten_input_ = has_overwritten_input_ || !is_in_cache_directory(path);
}

}  // namespace reprise
