// Chooses what to overwrite before a site, so that the way to it leads through a trampoline.
#pragma once

#include "tracer/code/code_map.hpp"

namespace reprise {

// Of size 0 if there is no safe choice. `others` are the sites of the file that have been planned.
Detour plan_detour(CodeMap& map, const Flow& flow, const Instruction& site, std::span<const Site> others);

}  // namespace reprise
