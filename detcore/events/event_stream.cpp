#include "detcore/events/event_stream.hpp"

#include "detcore/abi/event_commit.hpp"
#include "detcore/events/ring_records.hpp"

namespace reprise {

EventStream::EventStream(const RunOptions& options, SharedState& shared, ChangeNotifier& changes,
                         const Unwinder& unwinder, std::span<RunObserver* const> observers)
    : options_(options), shared_(shared), changes_(changes), unwinder_(unwinder), observers_(observers) {
    Settings& settings = shared_.settings;
    // Deferred notification needs extra lookups, which a replay would not make.
    settings.defers_reports = !options_.is_recording();
    for (RunObserver* observer : observers) {
        const RunObserver::Subscriptions subscriptions = observer->get_subscriptions();
        if (subscriptions.events && subscriptions.allows_background) {
            background_deliveries_.emplace_back(*observer);
        } else if (subscriptions.events) {
            event_observers_.push_back(observer);
        }
        settings.logs_first_accesses |= subscriptions.first_accesses;
        settings.notifies_changes |= subscriptions.changes;
        settings.defers_reports &=
            subscriptions.allows_deferred || !(subscriptions.first_accesses || subscriptions.changes);
    }
    // File times move in ticks of up to two seconds.
    const auto settled = std::chrono::system_clock::now() - std::chrono::seconds(2);
    settings.stable_ctime_limit = std::chrono::nanoseconds(settled.time_since_epoch()).count();
    settings.logs_events =
        !event_observers_.empty() || !background_deliveries_.empty() || !options_.stack_events.empty();
    settings.defers_reports &= settings.logs_events;
    for (RunObserver* observer : observers) {
        expectation_source_ = observer;
        refill_expectations();
        if (!expected_.empty()) break;
        expectation_source_ = nullptr;
        shared_.ring.expected_count = 0;
    }
    arm_next_stack_capture();
}

void EventStream::refill_expectations() {
    EventRing& ring = shared_.ring;
    ring.first_expected = first_expected_ = delivered_count_ + 1;
    expected_.resize(expected_window_size);
    expected_.resize(expectation_source_->get_expected_fingerprints(first_expected_, expected_));
    std::ranges::copy(expected_, ring.expected.begin());
    // With no expected fingerprints left, the next event must stop the guest.
    if (expected_.empty()) ring.expected[0] = 0;
    ring.expected_count = static_cast<uint32_t>(std::max<size_t>(expected_.size(), 1));
}

void EventStream::arm_next_stack_capture() {
    const std::set<uint64_t>& stack_events = options_.stack_events;
    const auto next = stack_events.upper_bound(delivered_count_);
    shared_.ring.stop_at = next != stack_events.end() ? *next : 0;
}

void EventStream::deliver(const Event& event, Thread& thread, bool in_upcall) {
    const auto stack = [&] {
        return in_upcall ? unwinder_.get_upcall_stack(thread) : unwinder_.get_stack(thread);
    };
    if (expectation_source_ != nullptr && event.index - first_expected_ >= expected_.size())
        refill_expectations();
    delivered_count_ = event.index;
    for (RunObserver* observer : event_observers_) observer->on_event(event);
    if (expectation_source_ != nullptr &&
        (expected_.empty() || expected_[event.index - first_expected_] != event.fingerprint)) {
        diverged_ = true;
        shared_.ring.expected_count = 0;
        expectation_source_ = nullptr;
        const Stack frames = stack();
        for (RunObserver* observer : observers_) observer->on_divergence(event, frames);
    }
    if (options_.stack_events.contains(event.index)) {
        const Stack frames = stack();
        for (RunObserver* observer : observers_) observer->on_stack(event, frames);
        arm_next_stack_capture();
    }
}

void EventStream::drain(Thread& thread, bool in_upcall) {
    EventRing& ring = shared_.ring;
    if (ring.used == 0) return;
    changes_.report_deferred_changes();
    std::string_view rest(reinterpret_cast<const char*>(ring.bytes.data()),
                          std::min<size_t>(std::exchange(ring.used, 0), ring.bytes.size()));
    for (BackgroundDelivery& delivery : background_deliveries_) delivery.add_records(rest);
    const bool has_recipient = !event_observers_.empty() || !options_.stack_events.empty();
    for (std::string_view bytes; !(bytes = take_record(rest)).empty();) {
        if (!has_recipient) {
            delivered_count_++;
            continue;
        }
        const EventRecord& record = as_record(bytes);
        const Event event = to_event(bytes, delivered_count_ + 1, peer_text_);
        if (record.details.deferred_access_ctime != 0) {
            for (RunObserver* observer : observers_)
                observer->on_deferred_access({event.path, record.file, record.details.deferred_access_ctime});
        }
        deliver(event, thread, in_upcall);
    }
    ring.delivered = delivered_count_;
}

void EventStream::emit(Thread& thread, uint16_t call, const SyscallArgs& args, int64_t result) {
    if (emit_listener_) emit_listener_(thread, call, args);
    commit_event(shared_, call, args, result);
    drain(thread);
}

void EventStream::notify_thread_start(const Thread& thread) {
    if (event_observers_.empty() && background_deliveries_.empty()) return;
    const Process& process = thread.process;
    const ThreadStart start{thread.id, process.id, process.state.parent, shared_.now,
                            process.read_command_line()};
    for (RunObserver* observer : event_observers_) observer->on_thread_start(start);
    for (BackgroundDelivery& delivery : background_deliveries_) delivery.add_thread_start(start);
}

void EventStream::finish() {
    for (BackgroundDelivery& delivery : background_deliveries_) delivery.finish();
}

}  // namespace reprise
