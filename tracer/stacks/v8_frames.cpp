// V8's frames: on the native stack, each with a frame pointer, in every execution tier.
#include "tracer/stacks/script_frames.hpp"
#include "tracer/stacks/v8_source.hpp"

namespace reprise {
namespace {

class V8Reader {
public:
    V8Reader(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames)
        : thread_(thread), runtime_(runtime), frames_(frames) {}

    void read_thread() {
        GuestAddress previous_frame_pointer = GuestAddress::null;
        for (const NativeFrame& frame : thread_.native_frames) {
            if (frames_.size() >= max_script_frames) return;
            // Compiled C++ has call frame information; builtins and generated code have none.
            if (frame.frame_pointer < frame.stack_pointer || frame.frame_pointer == previous_frame_pointer ||
                thread_.symbols.get_frame_kind(frame.get_instruction_address()) != FrameKind::undescribed)
                continue;
            previous_frame_pointer = frame.frame_pointer;
            // Other kinds of frame have a type marker in the context's slot.
            if (heap_.has_type(read_slot(frame, "off_fp_context"), "FirstContextType", "LastContextType") &&
                heap_.has_type(read_slot(frame, "off_fp_function"), "FirstJSFunctionType",
                               "LastJSFunctionType"))
                read_frame(frame);
        }
    }

private:
    // Fields that have no postmortem symbol.
    static constexpr uint64_t bytecode_position_table = 24;
    static constexpr uint64_t code_deoptimization_data = 8;
    static constexpr uint64_t code_position_table = 16;  // in baseline code, the bytecode offset table
    static constexpr uint64_t instruction_stream_code = 8;

    V8Value read_slot(const NativeFrame& frame, std::string_view offset_name) {
        return memory_.read<V8Value>(frame.frame_pointer + heap_.get_constant(offset_name));
    }

    void add_frame(const NativeFrame& frame, V8Value function, V8SourcePosition position) {
        if (std::optional<StackFrame> described = source_.describe_function(function, position))
            frames_.push_back({std::move(*described), frame.stack_pointer});
    }

    void read_frame(const NativeFrame& frame) {
        const V8Value function = heap_.read_field(read_slot(frame, "off_fp_function"),
                                                  "class_JSFunction__shared__SharedFunctionInfo");
        const V8Value bytecode = read_slot(frame, "off_fp_bytecode_array");
        std::optional<uint64_t> bytecode_offset;
        const auto [entry, is_new] = code_by_address_.try_emplace(frame.get_instruction_address());
        if (is_new) entry->second = find_generated_code(entry->first);
        if (const std::optional<V8Value> code = entry->second) {
            const uint64_t code_offset =
                frame.get_instruction_address() -
                heap_.read_field<GuestAddress>(*code, "class_Code__instruction_start__Address");
            const uint64_t kind = heap_.read_field<uint32_t>(*code, "class_Code__flags__uint32_t") &
                                  heap_.get_constant("CodeKindFieldMask");
            if (kind != heap_.get_constant("CodeKindBaseline"))
                return read_optimized_frame(frame, function, *code, code_offset);
            if (is_bytecode(bytecode)) bytecode_offset = find_baseline_offset(*code, bytecode, code_offset);
        } else if (is_bytecode(bytecode)) {
            bytecode_offset = find_interpreter_offset(frame, bytecode);
        }
        add_frame(frame, function,
                  bytecode_offset ? source_.find_position(heap_.read_field(bytecode, bytecode_position_table),
                                                          *bytecode_offset)
                                  : V8SourcePosition{});
    }

    bool is_bytecode(V8Value tagged) {
        return heap_.has_type(tagged, "type_BytecodeArray__BYTECODE_ARRAY_TYPE");
    }

    // The interpreter keeps the bytecode array in r12 and the offset in r9, and saves the offset before a
    // call.
    std::optional<uint64_t> find_interpreter_offset(const NativeFrame& frame, V8Value bytecode) {
        const uint64_t bias =
            heap_.get_constant("class_BytecodeArray__data__uintptr_t") - heap_.get_constant("HeapObjectTag");
        const user_regs_struct& registers = thread_.registers;
        if (&frame == thread_.native_frames.data() && V8Value{registers.r12} == bytecode &&
            registers.r9 - bias < heap_.get_length(bytecode))
            return registers.r9 - bias;
        const V8Value saved = read_slot(frame, "off_fp_bytecode_offset");
        return V8Heap::is_smi(saved) ? std::optional(V8Heap::to_integer(saved) - bias) : std::nullopt;
    }

    // The table has the size of the machine code of the prologue, and then of each bytecode.
    std::optional<uint64_t> find_baseline_offset(V8Value code, V8Value bytecode, uint64_t code_offset) {
        if (!bytecode_sizes_)
            bytecode_sizes_ =
                runtime_.find_local_symbol("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
        if (!bytecode_sizes_) return std::nullopt;
        constexpr uint64_t scale_count = 3;  // no prefix, Wide (opcode 0) and ExtraWide (opcode 1)
        const uint64_t opcode_count = bytecode_sizes_->size / scale_count;
        const GuestAddress opcodes =
            V8Heap::to_address(bytecode) + heap_.get_constant("class_BytecodeArray__data__uintptr_t");
        GuestAddress cursor = heap_.get_data(heap_.read_field(code, code_position_table));
        uint64_t code_end = memory_.read_leb128(cursor);
        for (uint64_t offset = 0; offset < heap_.get_length(bytecode);) {
            code_end += memory_.read_leb128(cursor);
            if (code_offset < code_end) return offset;
            const uint64_t first_byte = memory_.read<uint8_t>(opcodes + offset);
            const uint64_t scale = first_byte < scale_count - 1 ? first_byte + 1 : 0;
            if (scale != 0) offset++;
            offset += memory_.read<uint8_t>(bytecode_sizes_->address + scale * opcode_count +
                                            memory_.read<uint8_t>(opcodes + offset));
        }
        return std::nullopt;
    }

    // A position in an inlined function has the index of an InliningPosition, which locates the call.
    void read_optimized_frame(const NativeFrame& frame, V8Value function, V8Value code,
                              uint64_t code_offset) {
        struct InliningPosition {
            V8SourcePosition call;
            int32_t function_index;  // negative for the outer function itself
        };
        const V8Value data = heap_.read_field(code, code_deoptimization_data);
        const auto get_array = [&](std::string_view index_name) {
            return heap_.get_element(data, heap_.get_constant(index_name));
        };
        V8SourcePosition position =
            source_.find_position(heap_.read_field(code, code_position_table), code_offset);
        while (const std::optional<uint32_t> id = position.get_inlining_id()) {
            if (frames_.size() >= max_script_frames) return;
            const auto [call, index] = memory_.read<InliningPosition>(
                heap_.get_data(get_array("DeoptimizationDataInliningPositionsIndex")) +
                *id * sizeof(InliningPosition));
            add_frame(frame,
                      index < 0 ? function
                                : heap_.get_element(get_array("DeoptimizationDataLiteralArrayIndex"),
                                                    static_cast<uint64_t>(index)),
                      position);
            position = call;
        }
        add_frame(frame, function, position);
    }

    // Searches backward for the header of the InstructionStream that holds `address`, and returns its Code.
    // Builtins, which include the interpreter, have no header.
    std::optional<V8Value> find_generated_code(GuestAddress address) {
        constexpr uint64_t alignment = 32, max_code_size = 1 << 20;
        const uint64_t header_size =
            heap_.get_constant("class_InstructionStream__instruction_start__uintptr_t");
        for (GuestAddress start{value(address) & -alignment};
             address - start < max_code_size && thread_.symbols.is_executable(start - header_size);
             start = start - alignment) {
            const V8Value stream{value(start) - header_size + 1};
            const V8Value code = heap_.read_field(stream, instruction_stream_code);
            if (!heap_.has_type(stream, "type_InstructionStream__INSTRUCTION_STREAM_TYPE") ||
                !heap_.has_type(code, "type_Code__CODE_TYPE") ||
                heap_.read_field<GuestAddress>(code, "class_Code__instruction_start__Address") != start)
                continue;
            if (address - start >= heap_.read_field<uint32_t>(code, "class_Code__instruction_size__int"))
                break;
            return code;
        }
        return std::nullopt;
    }

    const StoppedThread& thread_;
    const SymbolTable& runtime_;
    ScriptFrames& frames_;
    BoundedMemory& memory_ = thread_.memory;
    V8Heap heap_{memory_, runtime_};
    V8SourceReader source_{memory_, heap_};
    std::optional<Symbol> bytecode_sizes_;
    std::map<GuestAddress, std::optional<V8Value>> code_by_address_;
};

}  // namespace

void read_v8_frames(const StoppedThread& thread, const SymbolTable& runtime, ScriptFrames& frames) {
    // Older versions encode positions differently, and would yield wrong lines.
    constexpr std::pair supported_version{14, 6};
    const auto read_number = [&](std::string_view name) {
        return thread.memory.read<int>(runtime.get_export(name));
    };
    if (std::pair(read_number("_ZN2v88internal7Version6major_E"),
                  read_number("_ZN2v88internal7Version6minor_E")) >= supported_version)
        V8Reader(thread, runtime, frames).read_thread();
}

}  // namespace reprise
