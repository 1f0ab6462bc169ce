#include "replay/schedule/schedule_file.hpp"
#include "tests/fuzz/target.hpp"

void reprise::read_input(const std::string& file, std::string_view /*bytes*/) {
    read_schedule(file);
    for (StepReader steps(file); steps.next();) continue;
}
