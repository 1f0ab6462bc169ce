#include "detcore/stub/fs/path.hpp"

namespace reprise::stub {
namespace {

// These are common, and never resolve to another path.
bool is_stateless_device(std::string_view path) {
    return path == "/dev/null" || path == "/dev/zero" || path == "/dev/urandom" || path == "/dev/random";
}

bool may_need_translation(std::string_view path) {
    return is_within(path, "/proc") || is_within(path, "/sys") ||
           (is_within(path, "/dev") && !is_stateless_device(path)) || path.contains("/../proc/");
}

void set_event_path2(std::string_view path) {
    if (!get_settings().logs_events) return;
    std::ranges::copy(path, get_shared_state().draft.paths.begin() + get_current_event().path_size);
    get_current_event().path2_size = static_cast<uint16_t>(path.size());
}

}  // namespace

PathName replace_null_path(PathName name, unsigned flags) {
    if (name != nullptr || (flags & AT_EMPTY_PATH) == 0 || !is_corrected(Correction::null_paths)) return name;
    const auto number = static_cast<uint32_t>(get_frame().rax);
    const bool is_accepted = number == SYS_newfstatat || number == SYS_statx ||
                             (number >= SYS_setxattrat && number <= SYS_removexattrat);
    return is_accepted ? "" : name;
}

Path::Path(Fd base, PathName name, unsigned options)
    : base_(base), name_(replace_null_path(name, options)), options_(options) {
    const std::string_view text(name_);
    add_to_digest(text);
    if (text.size() >= PATH_MAX) finish_syscall(-ENAMETOOLONG);
    if (text.empty() && (options & may_be_empty) == 0) finish_syscall(-ENOENT);
    make_absolute(text);
    if ((options & second) != 0) {
        set_event_path2(get_absolute());
    } else {
        set_event_path(get_shared_state(), get_absolute());
    }
    get_current_event().source = Source::host_file;
    get_current_event().use = PathUse::lookup;

    if (text.empty()) {
        translation_.generated = base != Fd::cwd && get_description(base).kind == FileKind::generated;
        return;
    }
    get_current_event().stopped_at_name = !follows() && !text.ends_with('/') && !text.ends_with('.');
    if (get_settings().translates_all || may_need_translation(get_absolute())) {
        translate_in_tracer();
    } else if (is_within(get_absolute(), guest_tmpdir) &&
               (text.starts_with('/') || text.contains(guest_tmpdir.substr(sizeof "/tmp")))) {
        host_name_.assign(get_settings().host_tmpdir.view());
        host_name_.append(get_absolute().substr(guest_tmpdir.size()));
        name_ = host_name_.c_str();
        translation_.changed = true;
    } else if (text.contains(guest_tmpdir.substr(sizeof "/tmp"))) {
        translate_in_tracer();
    }
    // make_absolute() drops a trailing `/` or `/.`, which requires a directory.
    if (translation_.changed && (text.ends_with('/') || text.ends_with("/.")))
        host_name_.append(text.ends_with('/') ? "/" : "/.");
}

void Path::make_absolute(std::string_view name) {
    absolute_.assign({});
    if (!name.starts_with('/')) {
        const std::string_view directory = get_path(
            get_shared_state(), base_ == Fd::cwd ? get_fd_table().get_cwd() : get_description(base_));
        if (directory.empty()) return;
        if (directory != "/") absolute_.assign(directory);
    }
    while (!name.empty()) {
        const std::string_view component = name.substr(0, name.find('/'));
        name.remove_prefix(std::min(component.size() + 1, name.size()));
        if (component.empty() || component == ".") continue;
        if (!absolute_.append("/") || !absolute_.append(component)) return absolute_.truncate(0);
    }
    if (get_absolute().empty()) absolute_.assign("/");
}

void Path::translate_in_tracer() {
    was_translated_ = true;
    if (get_absolute().empty()) return;
    Upcall& request = get_shared_state().upcall;
    request.path.assign(get_absolute());
    const long result = upcall(UpcallKind::translate, {follows(), (options_ & opens) != 0});
    translation_ = request.translation;
    get_current_event().kernel_object = translation_.kernel_object;
    if (translation_.kernel_object)
        get_current_event().source = translation_.uncontrolled ? Source::uncontrolled : Source::guest;
    check_result(result);
    if (!translation_.changed) return;
    absolute_.assign(request.path.view());
    host_name_.assign(request.path2.view());
    name_ = host_name_.c_str();
}

bool Path::retranslate(const FileStatus& reached) {
    if (was_translated_ || *name_ == '\0' || !is_in_proc_or_sys(get_settings(), reached)) return false;
    translate_in_tracer();
    return translation_.changed;
}

bool Path::is_valid_for_tracer() const {
    return !get_settings().translates_all && !was_translated_ && !get_absolute().empty() &&
           !is_within(get_absolute(), guest_tmpdir);
}

long Path::get_status(FileStatus& host) {
    const long result = stat_host_file(base_, name_, at_flags(), host);
    return result == 0 && retranslate(host) ? stat_host_file(base_, name_, at_flags(), host) : result;
}

void Path::notify_before_change(ChangeKind kind, uint64_t offset, uint64_t size) const {
    if (translation_.generated) finish_syscall(kind == ChangeKind::create ? -EEXIST : -EROFS);
    if (!get_settings().notifies_changes) return;
    get_shared_state().upcall.path.assign(name_);
    upcall(UpcallKind::notify_change, {to_word(kind), to_word(base_), 0, offset, size, follows()});
}

void Path::notify_before_change(ChangeKind kind, const Path& other) const {
    if (!get_settings().notifies_changes) return;
    get_shared_state().upcall.path.assign(name_);
    get_shared_state().upcall.path2.assign(other.name_);
    upcall(UpcallKind::notify_change, {to_word(kind), to_word(base_), to_word(other.base_), 0, 0, follows()});
}

void Path::mark_binding_changed() const {
    get_current_event().use = PathUse::rebind;
    get_current_event().binding_changed = true;
    std::string_view name(name_);
    name = name.substr(0, name.find_last_not_of('/') + 1);
    PathString& directory = get_shared_state().upcall.path;
    directory.assign(name.substr(0, name.rfind('/') + 1));
    if (FileStatus host; stat_host_file(base_, directory.c_str(), AT_EMPTY_PATH, host) == 0)
        mark_written(get_shared_state(), get_or_add_inode(host));
}

void to_guest_path(PathString& path) {
    if (get_settings().translates_all) {
        get_shared_state().upcall.path.assign(path.view());
        upcall(UpcallKind::untranslate);
        path.assign(get_shared_state().upcall.path2.view());
    } else if (is_within(path.view(), get_settings().host_tmpdir.view())) {
        path.overwrite_prefix(guest_tmpdir);
    }
}

}  // namespace reprise::stub
