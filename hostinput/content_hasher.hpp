// Hashes files as they are at one moment, without making the caller wait for large ones.
#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/sha256.hpp"
#include "hostinput/identity.hpp"

namespace reprise {

struct FileContent {
    std::optional<Sha256Digest> digest;       // empty if too large, unreadable, or changed while it waited
    std::shared_ptr<const std::string> text;  // see KeepText
};
using FutureContent = std::shared_future<FileContent>;

// For one thread at a time. Its worker may use the cores of the thread that constructed it.
class ContentHasher {
public:
    // Whether to keep the bytes of text files too: up to 1 MiB each and 64 MiB in all.
    enum class KeepText : bool { no, yes };

    explicit ContentHasher(KeepText keep_text = KeepText::no);
    ~ContentHasher();

    // Of the regular file `fd` as it is now. The descriptor stays the caller's, its offset untouched.
    FutureContent hash(int fd);

    // Hashes the file at `path` if it still matches `version` when the worker reaches it.
    FutureContent hash(std::string_view path, const FileVersion& version);

    // Returns once the file at `path` is no longer waiting to be read, so that it may be changed or moved.
    void finish_with(const std::string& path);

private:
    class Worker;
    std::unique_ptr<Worker> worker_;
};

}  // namespace reprise
