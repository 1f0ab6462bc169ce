// RapidCheck properties that try the same cases in every run.
#pragma once

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <iostream>

namespace reprise {

// Like rc::check with a fixed seed: CHECK(check_property([] { RC_ASSERT(...); })). A failure prints the
// shrunk case.
template <typename Property>
bool check_property(Property&& property, int case_count = 200) {
    rc::detail::TestListenerAdapter silent_listener;
    const rc::detail::TestResult result =
        rc::detail::checkTestable(std::forward<Property>(property), rc::detail::TestMetadata{},
                                  rc::detail::TestParams{.seed = 1, .maxSuccess = case_count},
                                  silent_listener, std::unordered_map<std::string, rc::detail::Reproduce>{});
    if (result.is<rc::detail::SuccessResult>()) return true;
    rc::detail::printResultMessage(result, std::cerr);
    return false;
}

}  // namespace reprise
