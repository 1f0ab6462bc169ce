#include "replay/verify/output_check.hpp"

#include <algorithm>

namespace reprise {
namespace {

constexpr size_t context_bytes_before = 60;
constexpr size_t context_bytes_after = 400;

}  // namespace

bool OutputCheck::on_output(Stream stream, std::string_view bytes) {
    Progress& progress = progress_[static_cast<size_t>(stream)];
    std::string_view rest = bytes;
    if (progress.mismatch.empty()) {
        chunk_.resize(bytes.size());
        expected_.read(stream, progress.matched, chunk_);
        const size_t same =
            bytes.starts_with(chunk_)
                ? chunk_.size()
                : static_cast<size_t>(std::ranges::mismatch(bytes, chunk_).in1 - bytes.begin());
        progress.matched += same;
        rest.remove_prefix(same);
    }
    progress.mismatch += rest.substr(0, context_bytes_after - progress.mismatch.size());
    output_closed_ |= !reader_.on_output(stream, bytes);
    return !output_closed_;
}

std::vector<OutputDifference> OutputCheck::get_differences() const {
    std::vector<OutputDifference> differences;
    for (const Stream stream : {Stream::out, Stream::err}) {
        const Progress& progress = progress_[static_cast<size_t>(stream)];
        if (!progress.mismatch.empty() || progress.matched < expected_.size(stream))
            differences.push_back(make_difference(stream, progress));
    }
    return differences;
}

OutputDifference OutputCheck::make_difference(Stream stream, const Progress& progress) const {
    uint64_t line = 1;
    std::string chunk(size_t{1} << 20, '\0');
    for (uint64_t offset = 0; offset < progress.matched; offset += chunk.size()) {
        chunk.resize(std::min(chunk.size(), progress.matched - offset));
        expected_.read(stream, offset, chunk);
        line += static_cast<uint64_t>(std::ranges::count(chunk, '\n'));
    }

    std::string shared(std::min(context_bytes_before, progress.matched), '\0');
    expected_.read(stream, progress.matched - shared.size(), shared);
    shared.erase(0, shared.rfind('\n') + 1);
    std::string expected(context_bytes_after, '\0');
    expected_.read(stream, progress.matched, expected);
    return {stream, line, shared + expected, shared + progress.mismatch};
}

}  // namespace reprise
