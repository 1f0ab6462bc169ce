#include "replay/schedule/schedule_file.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace reprise {

auto fields(MaybeConst<Step> auto& it) { return std::tie(it.thread, it.call); }
auto fields(MaybeConst<HostInput> auto& it) { return std::tie(it.path, it.identity, it.content); }
auto fields(MaybeConst<SavedSchedule> auto& it) {
    return std::tie(it.parameters, it.setup, it.has_explicit_workdir, it.outcome);
}

namespace {

constexpr FileFormat schedule_format{
    .magic = "REPRISE SCHEDULE\n", .name = "Reprise schedule", .version = current_format_version};

// What a block opens with. They come in this order, and there is one summary.
enum class ScheduleBlock : uint8_t { steps, inputs, rebound, summary };

constexpr size_t schedule_block_size = 1 << 20;

template <typename Items>
void write_list(BlockWriter& blocks, ScheduleBlock kind, const Items& items) {
    for (auto item = items.begin(); item != items.end();) {
        Encoder block;
        block(kind);
        while (item != items.end() && block.bytes().size() < schedule_block_size) block(*item++);
        blocks.write(block.bytes());
    }
}

template <typename Item>
void read_list(Decoder& block, std::vector<Item>& items) {
    while (!block.empty()) items.push_back(block.read<Item>());
}

}  // namespace

ScheduleWriter::ScheduleWriter(const RunOptions& options)
    : saved_{get_run_parameters(options), make_run_setup(options), !options.session.workdir.empty()},
      draft_(open_unnamed_file()),
      blocks_(make_file_sink(get_self_fd_path(draft_.get())), schedule_format) {
    steps_(ScheduleBlock::steps);
}

void ScheduleWriter::on_event(const Event& event) {
    outcome_.record_event(event);
    steps_(Step{event.thread, event.call});
    if (steps_.bytes().size() >= schedule_block_size) flush_steps();
}

void ScheduleWriter::flush_steps() {
    blocks_.write(steps_.bytes());
    steps_.clear();
    steps_(ScheduleBlock::steps);
}

void ScheduleWriter::save(const std::string& file, const RunResult& result, const HostInputTracker& watch) {
    flush_steps();
    saved_.outcome = outcome_.get_outcome(result);
    saved_.inputs = watch.get_inputs().files();
    saved_.rebound = {watch.get_mutated_paths().begin(), watch.get_mutated_paths().end()};
    std::ranges::sort(saved_.rebound);
    write_list(blocks_, ScheduleBlock::inputs, saved_.inputs);
    write_list(blocks_, ScheduleBlock::rebound, saved_.rebound);
    Encoder summary;
    summary(ScheduleBlock::summary, saved_);
    blocks_.write(summary.bytes());
    replace_file(file, read_file(get_self_fd_path(draft_.get())));
}

SavedSchedule read_schedule(const std::string& file) {
    SavedSchedule saved;
    for (BlockReader blocks(file, schedule_format);;) {
        Decoder block(blocks.read(), file, blocks.get_version());
        switch (block.read<ScheduleBlock>()) {
            case ScheduleBlock::steps: break;
            case ScheduleBlock::inputs: read_list(block, saved.inputs); break;
            case ScheduleBlock::rebound: read_list(block, saved.rebound); break;
            case ScheduleBlock::summary:
                block(saved);
                block.require(block.empty() && blocks.is_at_end(), "trailing data after the end record");
                return saved;
            default: block.require(false, "unknown block type");
        }
    }
}

StepReader::StepReader(std::string file) : blocks_(std::move(file), schedule_format) {}

std::optional<Step> StepReader::next() {
    while (!is_at_end_ && block_.empty()) {
        block_ = Decoder(blocks_.read(), blocks_.get_path(), blocks_.get_version());
        is_at_end_ = block_.read<ScheduleBlock>() != ScheduleBlock::steps;
    }
    return is_at_end_ ? std::nullopt : std::optional(block_.read<Step>());
}

}  // namespace reprise
