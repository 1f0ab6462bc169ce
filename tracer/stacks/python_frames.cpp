// CPython's frames: a linked list for each thread state, outside the native stack.
#include <algorithm>

#include "tracer/stacks/python_layout.hpp"
#include "tracer/stacks/script_frames.hpp"

namespace reprise {
namespace {

class PythonReader {
public:
    PythonReader(BoundedMemory& memory, const PythonLayout& layout, ScriptFrames& frames)
        : memory_(memory), layout_(layout), frames_(frames) {}

    // A thread has a state in each interpreter that it has entered.
    void read_thread(GuestAddress runtime, uint64_t pthread_id) {
        for (GuestAddress interpreter = memory_.read_pointer(runtime + layout_.runtime_first_interpreter);
             interpreter != GuestAddress::null;
             interpreter = memory_.read_pointer(interpreter + layout_.interpreter_next))
            for (GuestAddress state = memory_.read_pointer(interpreter + layout_.interpreter_first_thread);
                 state != GuestAddress::null; state = memory_.read_pointer(state + layout_.thread_next))
                if (memory_.read<uint64_t>(state + layout_.thread_id) == pthread_id) read_thread_state(state);
    }

private:
    // Each call of the evaluation loop runs consecutive frames, and leaves a marker on the native stack: a
    // _PyCFrame in 3.11, and later an entry frame at the end of those frames.
    void read_thread_state(GuestAddress state) {
        constexpr uint8_t first_entry_frame_owner = 3;  // FRAME_OWNED_BY_CSTACK or _BY_INTERPRETER
        constexpr uint64_t frame_is_entry = 68, cframe_previous = 16;  // in 3.11
        GuestAddress cframe = memory_.read_pointer(state + layout_.thread_frame);
        GuestAddress frame =
            layout_.minor_version < 13 ? memory_.read_pointer(cframe + layout_.cframe_frame) : cframe;
        size_t located_count = frames_.size();
        const auto locate_frames = [&](GuestAddress marker) {
            while (located_count < frames_.size()) frames_[located_count++].stack_address = marker;
        };
        for (; frame != GuestAddress::null; frame = memory_.read_pointer(frame + layout_.frame_previous)) {
            if (memory_.read<uint8_t>(frame + layout_.frame_owner) >= first_entry_frame_owner) {
                locate_frames(frame);
                continue;
            }
            if (frames_.size() < max_script_frames) add_frame(frame);
            if (layout_.minor_version == 11 && memory_.read<uint8_t>(frame + frame_is_entry) != 0) {
                locate_frames(cframe);
                cframe = memory_.read_pointer(cframe + cframe_previous);
            }
        }
    }

    void add_frame(GuestAddress frame) {
        constexpr uint64_t reference_tag_mask = 3;
        const GuestAddress code{memory_.read<uint64_t>(frame + layout_.frame_code) & ~reference_tag_mask};
        std::string file = read_string(memory_.read_pointer(code + layout_.code_file_name));
        if (file == "__init__") return;  // the trampoline of a specialized constructor call

        GuestAddress instructions = code + layout_.code_instructions;
        if (layout_.code_copies != 0) {
            const uint64_t index = memory_.read<uint32_t>(frame + layout_.frame_copy_index);
            instructions =
                memory_.read_pointer(memory_.read_pointer(code + layout_.code_copies) + 8 + 8 * index);
        }
        const auto offset =
            static_cast<int64_t>(memory_.read_pointer(frame + layout_.frame_instruction) - instructions);
        frames_.push_back({{.function = read_string(memory_.read_pointer(code + layout_.code_qualified_name)),
                            .file = std::move(file),
                            .line = find_line(code, offset / 2),
                            .language = Language::python}});
    }

    // Names in code objects are compact strings, whose characters follow the header.
    std::string read_string(GuestAddress string) {
        const GuestAddress fields = string + layout_.object_header_size;
        const uint64_t length = std::min(memory_.read<uint64_t>(fields), max_name_length);
        const uint32_t state = memory_.read<uint32_t>(fields + 16) >> layout_.unicode_kind_shift;
        const bool is_compact = (state & 8) != 0, is_ascii = (state & 16) != 0;
        if (!is_compact) return {};
        const GuestAddress characters =
            string + (is_ascii ? layout_.ascii_header_size : layout_.unicode_header_size);
        return encode_utf8(memory_.read_characters(characters, length, state & 7));
    }

    // Decodes co_linetable, as CPython's InternalDocs/code_objects.md describes. The first byte of an entry,
    // and no other, has bit 7 set.
    int find_line(GuestAddress code, int64_t instruction_index) {
        constexpr unsigned one_line_form = 10, no_column_form = 13, long_form = 14;
        const GuestAddress table =
            memory_.read_pointer(code + layout_.code_line_table) + layout_.object_header_size;
        const std::string bytes = memory_.read_bytes(table + 16, memory_.read<uint64_t>(table));
        auto line = memory_.read<uint32_t>(code + layout_.code_first_line);
        for (size_t i = 0; i < bytes.size() && instruction_index >= 0; i++) {
            const auto header = static_cast<uint8_t>(bytes[i]);
            if (header < 0x80) continue;
            const unsigned form = header >> 3 & 15;
            if (form == no_column_form || form == long_form)
                line += decode_line_delta(std::string_view(bytes).substr(i + 1, 5));
            else if (form >= one_line_form && form < no_column_form)
                line += form - one_line_form;
            instruction_index -= (header & 7) + 1;
        }
        return static_cast<int>(line);
    }

    // Six bits per byte, with the sign in the lowest bit. The result is modulo 2^32.
    static uint32_t decode_line_delta(std::string_view bytes) {
        uint32_t number = 0;
        for (unsigned shift = 0; const char byte : bytes) {
            number |= static_cast<uint32_t>(byte & 63) << shift;
            if ((byte & 64) == 0) break;
            shift += 6;
        }
        return (number & 1) != 0 ? -(number >> 1) : number >> 1;
    }

    BoundedMemory& memory_;
    const PythonLayout& layout_;
    ScriptFrames& frames_;
};

}  // namespace

void read_python_frames(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames) {
    const GuestAddress state = runtime.get_export("_PyRuntime");
    const auto version = thread.memory.read<uint32_t>(runtime.get_export("Py_Version"));
    if (const std::optional<PythonLayout> layout = read_python_layout(thread.memory, state, version))
        PythonReader(thread.memory, *layout, frames).read_thread(state, thread.get_pthread_id());
}

}  // namespace reprise
