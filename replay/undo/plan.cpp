#include "replay/undo/plan.hpp"

#include <cstdio>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"

namespace reprise {
namespace {

constexpr const char* plan_draft_name = "/plan.draft";
constexpr const char* plan_name = "/plan";

template <typename T>
std::string_view as_plan_bytes(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The two archives let one function describe the format in both directions.
struct PlanWriter {
    std::string bytes;

    template <typename T>
    void plain(const T& value) {
        bytes += as_plan_bytes(value);
    }
    template <typename Container>
    void count(const Container& container) {
        plain(uint64_t{container.size()});
    }
    void text(const std::string& value) {
        count(value);
        bytes += value;
    }
};

struct PlanReader {
    std::string_view bytes;
    std::string_view name;

    void require(bool holds) const {
        if (!holds)
            fail("the undo journal {} is damaged or from a later release; remove its directory", name);
    }
    std::string_view take(size_t size) {
        require(size <= bytes.size());
        return std::exchange(bytes, bytes.substr(size)).substr(0, size);
    }
    template <typename T>
    void plain(T& value) {
        const std::string_view taken = take(sizeof value);
        std::memcpy(&value, taken.data(), taken.size());
    }
    template <typename Container>
    void count(Container& container) {
        uint64_t size = 0;
        plain(size);
        require(size <= bytes.size());
        container.resize(size);
    }
    void text(std::string& value) {
        count(value);
        value = take(value.size());
    }
};

template <typename Archive>
void transfer_attributes(Archive& archive, FileAttributes& attributes) {
    archive.plain(attributes.status);
    archive.count(attributes.extended);
    for (ExtendedAttribute& one : attributes.extended) {
        archive.text(one.name);
        archive.text(one.value);
    }
}

template <typename Archive>
void transfer_step(Archive& archive, UndoStep& step) {
    using enum UndoStep::Kind;
    archive.plain(step.kind);
    archive.plain(step.file);
    archive.plain(step.other);
    archive.text(step.path);
    archive.text(step.path2);
    if (step.kind != removed && step.kind != written && step.kind != attributes && step.kind != entries)
        return;
    if (!step.saved) step.saved = std::make_unique<SavedState>();
    transfer_attributes(archive, step.saved->before);
    if (step.kind == attributes) transfer_attributes(archive, step.saved->after);
    archive.count(step.saved->ranges);
    for (SavedRange& range : step.saved->ranges) archive.plain(range);
    archive.text(step.saved->link_target);
    archive.plain(step.saved->listing);
    archive.plain(step.saved->is_complete);
}

}  // namespace

PlanDraft::PlanDraft(const std::string& directory)
    : directory_(directory),
      fd_(open_file(directory + plan_draft_name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR)) {}

void PlanDraft::reserve_more(uint64_t size) {
    constexpr uint64_t headroom = uint64_t{16} << 10;
    needed_ += size;
    if (needed_ <= reserved_) return;
    const uint64_t new_size = needed_ + needed_ / 2 + headroom;
    if (::fallocate(fd_.get(), 0, 0, static_cast<off_t>(new_size)) != 0 && errno != EOPNOTSUPP)
        fail_errno("no space for the undo journal in {} (set REPRISE_STATE_DIR to use another directory)",
                   directory_);
    reserved_ = new_size;
}

template <typename Archive>
void CommittedPlan::transfer(Archive& archive) {
    archive.count(plan_.files);
    for (PlannedFile& file : plan_.files) archive.plain(file);
    archive.count(plan_.steps);
    for (UndoStep& step : plan_.steps) transfer_step(archive, step);
}

CommittedPlan::CommittedPlan(PlanDraft draft, UndoPlan plan)
    : path_(draft.directory_ + plan_name),
      fd_(std::move(draft.fd_)),
      header_{.commit_time = get_current_file_time(), .steps_left = plan.steps.size()},
      plan_(std::move(plan)) {
    PlanWriter writer;
    writer.plain(header_);
    transfer(writer);
    write_all(fd_.get(), writer.bytes, path_);
    if (::rename((draft.directory_ + plan_draft_name).c_str(), path_.c_str()) != 0)
        fail_errno("cannot write {}", path_);
}

std::optional<CommittedPlan> CommittedPlan::open(const std::string& directory) {
    CommittedPlan committed;
    committed.resumed_ = true;
    committed.path_ = directory + plan_name;
    if (::access(committed.path_.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
    committed.fd_ = open_file(committed.path_, O_RDWR);
    const std::string bytes = read_file(committed.path_);
    PlanReader reader{bytes, committed.path_};
    reader.plain(committed.header_);
    reader.require(committed.header_.format == format);
    committed.transfer(reader);
    reader.require(committed.get_steps_left() <= committed.plan_.steps.size());
    for (const UndoStep& step : committed.plan_.steps)
        reader.require(std::max(step.file, step.other) < committed.plan_.files.size());
    return committed;
}

template <typename T>
void CommittedPlan::update(uint64_t offset, const T& value) {
    if (!write_at(fd_.get(), offset, as_plan_bytes(value))) fail_errno("cannot write {}", path_);
}

void CommittedPlan::begin_step() {
    header_.step_begun = 1;
    update(0, header_);
}

void CommittedPlan::finish_step() {
    header_.step_begun = 0;
    --header_.steps_left;
    update(0, header_);
}

void CommittedPlan::replace_inode(FileId file, InodeKey inode) {
    plan_.files[file].inode = inode;
    update(sizeof(Header) + sizeof(uint64_t) + file * sizeof(PlannedFile), inode);
}

}  // namespace reprise
