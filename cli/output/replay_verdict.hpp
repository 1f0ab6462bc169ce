// Prints on stderr whether a replay matched its recording.
#pragma once

#include "replay/recording/replayer.hpp"

namespace reprise {

void print_replay_match();
void print_replay_divergence(const ReplayDivergence& divergence, const std::string& recording_path);

}  // namespace reprise
