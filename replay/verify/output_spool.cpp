#include "replay/verify/output_spool.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/file_tree.hpp"
#include "base/files.hpp"

namespace reprise {

bool OutputSpool::on_output(Stream stream, std::string_view bytes) {
    File& file = files_[static_cast<size_t>(stream)];
    if (!file.fd) file.fd = open_unnamed_file();
    write_all(file.fd.get(), bytes, "the first run's output to the state directory (REPRISE_STATE_DIR)");
    if (segments_.empty() || segments_.back().stream != stream) segments_.push_back({stream, file.size, 0});
    segments_.back().end = file.size += bytes.size();
    return true;
}

void OutputSpool::read(Stream stream, uint64_t offset, std::string& bytes) const {
    const File& file = get_file(stream);
    bytes.resize(std::min(bytes.size(), file.size - std::min(file.size, offset)));
    if (!read_padded(file.fd.get(), offset, bytes)) fail_errno("cannot read back the first run's output");
}

void OutputSpool::forward_to(RunObserver& reader) const {
    constexpr uint64_t chunk_size = 65536;
    std::string chunk;
    for (const Segment& segment : segments_) {
        for (uint64_t offset = segment.begin; offset < segment.end; offset += chunk_size) {
            chunk.resize(std::min(chunk_size, segment.end - offset));
            read(segment.stream, offset, chunk);
            if (!reader.on_output(segment.stream, chunk)) return;
        }
    }
}

}  // namespace reprise
