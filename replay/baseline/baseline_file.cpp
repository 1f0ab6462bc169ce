#include "replay/baseline/baseline_file.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "replay/log/format.hpp"

namespace reprise {

auto fields(MaybeConst<PathInput> auto& it) {
    return std::tie(it.path, it.exists, it.mode, it.size, it.digest, it.read_digest, it.target, it.names,
                    it.rebound_names, it.is_program, it.is_installed_by_guest);
}
auto fields(MaybeConst<InputProfile> auto& it) {
    return std::tie(it.setup, it.ending, it.status, it.paths, it.stdin_size, it.stdin_digest, it.peers,
                    it.per_job_variables);
}

static_assert(baseline_format.version == current_format_version, "a baseline embeds a log's RunSetup");

InputProfile read_baseline(const std::string& file) {
    BlockReader blocks(file, baseline_format);
    Decoder decoder(blocks.read(), file, blocks.get_version());
    auto profile = decoder.read<InputProfile>();
    decoder.require(decoder.empty() && blocks.is_at_end(), "trailing data after the inputs");
    decoder.require(std::ranges::is_sorted(profile.paths, {}, &PathInput::path), "its paths are not sorted");
    return profile;
}

void write_baseline(const std::string& file, InputProfile profile,
                    const std::optional<InputProfile>& previous) {
    if (previous) {
        const std::vector<Variable>& old_variables = previous->setup.variables;
        for (const Variable& variable : profile.setup.variables) {
            const auto old = std::ranges::find(old_variables, variable.name, &Variable::name);
            if (old != old_variables.end() && old->digest != variable.digest)
                profile.per_job_variables.push_back(variable.name);
        }
    }
    Encoder encoder;
    encoder(profile);
    std::string bytes;
    BlockWriter([&bytes](std::string_view part) { bytes += part; }, baseline_format).write(encoder.bytes());
    replace_file(file, bytes);
}

}  // namespace reprise
