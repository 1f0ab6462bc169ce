// A path argument: the guest's string, its absolute form, and the path passed to the kernel.
#pragma once

#include "detcore/stub/fs/files.hpp"

namespace reprise::stub {

class Path {
public:
    enum Options : unsigned {
        follow = 0,
        no_follow = AT_SYMLINK_NOFOLLOW,
        may_be_empty = AT_EMPTY_PATH,
        opens = 1U << 30,   // the caller needs its content
        second = 1U << 29,  // it is the event's path2
    };

    // Records a lookup of this path in the current event. Ends the syscall if `name` is invalid.
    Path(Fd base, PathName name, unsigned options);
    Path(const Path&) = delete;
    Path& operator=(const Path&) = delete;

    // For the kernel.
    Fd base() const { return base_; }
    const char* name() const { return name_; }
    unsigned at_flags() const { return options_ & (no_follow | may_be_empty); }

    // For the calls that have no *at form. The base must have been the working directory.
    bool follows() const { return (options_ & no_follow) == 0; }

    // Absolute, without `.` and doubled slashes. Empty if that would be too long.
    std::string_view get_absolute() const { return absolute_.view(); }
    const PathTranslation& translation() const { return translation_; }

    // Whether get_absolute() resolves to the same file in the tracer.
    bool is_valid_for_tracer() const;

    long get_status(FileStatus& host);

    // A symlink or `..` can lead into /proc undetected. Returns true if the syscall must be retried.
    bool retranslate(const FileStatus& reached);

    // Call before the guest changes the file.
    void notify_before_change(ChangeKind kind, uint64_t offset = 0, uint64_t size = 0) const;
    void notify_before_change(ChangeKind kind, const Path& other) const;

    // Call after the guest has added or removed the name.
    void mark_binding_changed() const;

private:
    void make_absolute(std::string_view name);
    void translate_in_tracer();

    Fd base_;
    const char* name_;
    unsigned options_;
    bool was_translated_ = false;
    PathTranslation translation_{.descriptor = Fd::none};
    PathString absolute_;
    PathString host_name_;
};

// Since Linux 6.11, some system calls take a null `name` as empty if `flags` has AT_EMPTY_PATH.
PathName replace_null_path(PathName name, unsigned flags);

// Rewrites, in place, a path that the kernel gave into the one that the guest knows.
void to_guest_path(PathString& path);

}  // namespace reprise::stub
