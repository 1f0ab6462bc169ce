// System V message queues.
#include "detcore/dispatch/handler_helpers.hpp"
#include "detcore/ipc/handlers.hpp"
#include "detcore/ipc/objects.hpp"

namespace reprise::ipc {

void MessageQueue::describe(Status& status) const {
    status.msg_stime = send_time;
    status.msg_rtime = receive_time;
    status.msg_ctime = changed;
    status.msg_cbytes = bytes;
    status.msg_qnum = messages.size();
    status.msg_qbytes = capacity;
    status.msg_lspid = value(last_sender);
    status.msg_lrpid = value(last_receiver);
}

void MessageQueue::configure(const Status& status) {
    capacity = status.msg_qbytes;
    waiters.retry_waiters();
}

bool MessageQueue::remove() {
    waiters.fail_all(-EIDRM);
    return true;
}

}  // namespace reprise::ipc

namespace reprise::syscalls {
namespace {

using ipc::MessageQueue;

auto choose_message(MessageQueue& queue, long type, unsigned flags) {
    auto& messages = queue.messages;
    if (type < 0) {
        const auto lowest = std::ranges::min_element(messages, {}, &MessageQueue::Message::type);
        return lowest != messages.end() && -lowest->type >= type ? lowest : messages.end();
    }
    return std::ranges::find_if(messages, [&](const MessageQueue::Message& message) {
        return type == 0 || (message.type == type) == ((flags & MSG_EXCEPT) == 0);
    });
}

msginfo make_msginfo(const ipc::Table<MessageQueue>& table, bool in_use) {
    constexpr int capacity = MessageQueue::default_capacity;
    msginfo info;
    std::memset(&info, 0, sizeof info);
    info.msgmax = MessageQueue::max_message_size;
    info.msgmnb = capacity;
    info.msgmni = MessageQueue::max_objects;
    if (!in_use) return info;
    for (const auto& [id, queue] : table.objects) {
        info.msgpool++;
        info.msgmap += static_cast<int>(queue.messages.size());
        info.msgtql += static_cast<int>(queue.bytes);
    }
    return info;
}

class MessageQueueHandlers {
public:
    explicit MessageQueueHandlers(ipc::Objects& ipc) : ipc_(ipc) {}

    SyscallResult sys_msgget(Thread& thread, key_t key, unsigned flags) {
        return ipc_.queues.get(
            thread, key, flags, [](const MessageQueue& /*any*/) { return true; },
            [](MessageQueue& /*empty*/) { return 0L; });
    }

    SyscallResult sys_msgsnd(Thread& thread, int id, RemotePtr<const long> from, size_t size,
                             unsigned flags) {
        if (const auto result = ipc::get_completed_result(thread)) return *result;
        const long type = thread.read(from);
        if (size > MessageQueue::max_message_size || type < 1) return -EINVAL;
        std::string text = thread.process.memory.read_bytes(from.address + sizeof type, size);
        add_to_digest(thread.shared, text.data(), size);
        const auto found = ipc_.queues.find(thread, id, ipc::access_write);
        if (found.object == nullptr) return found.error;

        MessageQueue& queue = *found.object;
        const auto send = [&queue, type, flags, text = std::move(text)](Thread& sender) -> long {
            if (queue.bytes + text.size() > queue.capacity || queue.messages.size() >= queue.capacity)
                return (flags & IPC_NOWAIT) != 0 ? -EAGAIN : ipc::WaitQueue::must_wait;
            queue.messages.push_back({type, text});
            queue.bytes += text.size();
            queue.last_sender = sender.process.id;
            queue.send_time = ipc::get_current_seconds(sender);
            return 0;
        };
        return queue.waiters.perform(thread, send, {});
    }

    SyscallResult sys_msgrcv(Thread& thread, int id, RemotePtr<long> to, size_t size, long type,
                             unsigned flags) {
        if (const auto result = ipc::get_completed_result(thread)) return *result;
        if (size > INT64_MAX) return -EINVAL;
        if ((flags & MSG_COPY) != 0) return -ENOSYS;
        const auto found = ipc_.queues.find(thread, id, ipc::access_read);
        if (found.object == nullptr) return found.error;

        MessageQueue& queue = *found.object;
        const auto receive = [&queue, to, size, type, flags](Thread& receiver) -> long {
            const auto chosen = choose_message(queue, type, flags);
            if (chosen == queue.messages.end())
                return (flags & IPC_NOWAIT) != 0 ? -ENOMSG : ipc::WaitQueue::must_wait;
            if (chosen->text.size() > size && (flags & MSG_NOERROR) == 0) return -E2BIG;
            const MessageQueue::Message message = std::move(*chosen);
            queue.messages.erase(chosen);
            queue.bytes -= message.text.size();
            queue.last_receiver = receiver.process.id;
            queue.receive_time = ipc::get_current_seconds(receiver);
            const std::span text(message.text.data(), std::min(size, message.text.size()));
            receiver.write(to, message.type);
            receiver.process.memory.write(to.address + sizeof message.type, std::as_bytes(text));
            return std::ssize(text);
        };
        return queue.waiters.perform(thread, receive, {});
    }

    SyscallResult sys_msgctl(Thread& thread, int id, int command, RemotePtr<void> buffer) {
        auto& table = ipc_.queues;
        if (command == IPC_INFO || command == MSG_INFO)
            return table.copy_out_info(thread, buffer.address, make_msginfo(table, command == MSG_INFO));
        return table.control(thread, id, command, buffer.address);
    }

private:
    ipc::Objects& ipc_;
};

}  // namespace

void add_message_queue_handlers(HandlerTable& table, ipc::Objects& ipc) {
    table.add<MessageQueueHandlers>(ipc);
}

}  // namespace reprise::syscalls
