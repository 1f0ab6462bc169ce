// HotSpot's frames: on the native stack. Compiled ones have no frame pointer, but a fixed size.
#include "tracer/stacks/hotspot_methods.hpp"
#include "tracer/stacks/script_frames.hpp"

namespace reprise {
namespace {

class HotSpotReader {
public:
    HotSpotReader(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames)
        : thread_(thread), structs_(thread.memory, runtime), frames_(frames) {}

    void read_thread() {
        const GuestAddress java_thread = find_java_thread();
        if (java_thread == GuestAddress::null) return;
        std::optional<NativeFrame> frame =
            read_anchor(structs_.get_field_address(java_thread, "JavaThread::_anchor"));
        if (!frame) frame = find_running_frame();
        while (frame && frames_.size() < max_script_frames) frame = read_frame(*frame);
    }

private:
    // Offsets below the frame pointer, from frame_x86.hpp.
    static constexpr uint64_t interpreter_sender_stack_pointer = 8;
    static constexpr uint64_t interpreter_method = 24;
    static constexpr uint64_t interpreter_bytecode_pointer = 64;
    static constexpr uint64_t entry_call_wrapper = 48;

    GuestAddress find_java_thread() const {
        const GuestAddress list = structs_.read_static("ThreadsSMRSupport::_java_thread_list");
        const char* field =
            structs_.has_field("Thread::_osthread") ? "Thread::_osthread" : "JavaThread::_osthread";
        for (uint64_t i = 0; i < structs_.read_unsigned(list, "ThreadsList::_length"); i++) {
            const GuestAddress thread =
                memory_.read_pointer(structs_.read_field(list, "ThreadsList::_threads") + 8 * i);
            if (structs_.read_field<uint64_t>(structs_.read_field(thread, field), "OSThread::_pthread_id") ==
                thread_.get_pthread_id())
                return thread;
        }
        return GuestAddress::null;
    }

    // A thread that calls out of Java code leaves its last Java frame in an anchor.
    std::optional<NativeFrame> read_anchor(GuestAddress anchor) const {
        const GuestAddress stack_pointer = structs_.read_field(anchor, "JavaFrameAnchor::_last_Java_sp");
        if (stack_pointer == GuestAddress::null) return std::nullopt;
        const GuestAddress pc = structs_.read_field(anchor, "JavaFrameAnchor::_last_Java_pc");
        return NativeFrame{pc != GuestAddress::null ? pc : memory_.read_pointer(stack_pointer - 8),
                           stack_pointer, structs_.read_field(anchor, "JavaFrameAnchor::_last_Java_fp"),
                           false};
    }

    // Without an anchor the thread is in Java code, or in a leaf call such as System.nanoTime.
    std::optional<NativeFrame> find_running_frame() const {
        for (const NativeFrame& frame : thread_.native_frames)
            if (methods_.find_blob(frame.pc) != GuestAddress::null) return frame;
        return std::nullopt;
    }

    bool is_in_interpreter(GuestAddress pc) const {
        const GuestAddress code = structs_.read_static("AbstractInterpreter::_code");
        return pc - structs_.read_field(code, "StubQueue::_stub_buffer") <
               structs_.read_unsigned(code, "StubQueue::_buffer_limit");
    }

    // `link` points to the saved frame pointer, which the return address follows.
    NativeFrame read_caller(GuestAddress link) const {
        return {memory_.read_pointer(link + 8), link + 16, memory_.read_pointer(link), false};
    }

    // Appends the Java frames that `frame` stands for, and returns its caller.
    std::optional<NativeFrame> read_frame(const NativeFrame& frame) {
        if (frame.pc == structs_.read_static("StubRoutines::_call_stub_return_address"))
            return read_anchor(structs_.get_field_address(
                memory_.read_pointer(frame.frame_pointer - entry_call_wrapper), "JavaCallWrapper::_anchor"));
        if (is_in_interpreter(frame.pc)) return read_interpreted_frame(frame);
        const GuestAddress blob = methods_.find_blob(frame.pc);
        if (blob == GuestAddress::null) return std::nullopt;
        if (methods_.is_compiled_method(blob)) read_compiled_frame(frame, blob);
        const int64_t word_count = structs_.read_field<int32_t>(blob, "CodeBlob::_frame_size");
        if (word_count <= 0) return read_caller(frame.frame_pointer);
        return read_caller(frame.stack_pointer + 8 * static_cast<uint64_t>(word_count) - 16);
    }

    // The interpreter keeps the bytecode pointer in r13, and saves it before any call but a leaf call.
    NativeFrame read_interpreted_frame(const NativeFrame& frame) {
        const GuestAddress method = memory_.read_pointer(frame.frame_pointer - interpreter_method);
        const GuestAddress bytecode = methods_.get_bytecode(method);
        uint64_t index = GuestAddress{thread_.registers.r13} - bytecode;
        if (!frame.is_interrupted || index >= methods_.get_bytecode_size(method))
            index = memory_.read_pointer(frame.frame_pointer - interpreter_bytecode_pointer) - bytecode;
        frames_.push_back({methods_.describe_method(method, index), frame.stack_pointer});
        NativeFrame caller = read_caller(frame.frame_pointer);
        caller.stack_pointer = memory_.read_pointer(frame.frame_pointer - interpreter_sender_stack_pointer);
        return caller;
    }

    // Deoptimization redirects the return address to a stub after the method's code, and saves it in the
    // frame.
    void read_compiled_frame(const NativeFrame& frame, GuestAddress blob) {
        GuestAddress pc = frame.pc;
        if (!frame.is_interrupted && pc > blob + structs_.read_unsigned(blob, "nmethod::_stub_offset"))
            pc = memory_.read_pointer(frame.stack_pointer +
                                      structs_.read_unsigned(blob, "nmethod::_orig_pc_offset"));
        for (StackFrame& described : methods_.describe_compiled_method(blob, pc, !frame.is_interrupted))
            frames_.push_back({std::move(described), frame.stack_pointer});
    }

    const StoppedThread& thread_;
    HotSpotStructs structs_;
    ScriptFrames& frames_;
    BoundedMemory& memory_ = thread_.memory;
    HotSpotMethods methods_{memory_, structs_};
};

}  // namespace

void read_hotspot_frames(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames) {
    HotSpotReader(thread, runtime, frames).read_thread();
}

}  // namespace reprise
