// Reprise's stdout and stderr, and the guest's output passed on to them.
#pragma once

#include <string_view>

#include "detcore/api/run_observer.hpp"

namespace reprise {

// Writes all of `bytes`, even to a non-blocking descriptor. Returns false on EPIPE; throws an Error for any
// other failure.
bool print_to(Stream stream, std::string_view bytes);

// Writes to stderr and ignores errors, which could not be reported.
void print_diagnostic(std::string_view text);

class OutputForwarder : public RunObserver {
public:
    Subscriptions get_subscriptions() const override { return {}; }
    bool on_output(Stream stream, std::string_view bytes) override;

    bool is_output_closed() const { return output_closed_; }

private:
    bool output_closed_ = false;
};

}  // namespace reprise
