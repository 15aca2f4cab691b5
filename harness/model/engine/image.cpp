/* The subject's static and thread-local data, put back before each execution. */
#include "engine.h"

#include <link.h>

namespace model
{

Subject subject;

namespace
{

constexpr size_t most_thread_bytes = size_t{1} << 20;

char *data;
std::vector<char> saved_data, saved_storage;
alignas(4096) char storage[MODEL_THREADS][most_thread_bytes];

/* The data is in the last segment that can be written, whose front may become read-only once
 * loaded. */
int save_if_subject(dl_phdr_info *object, size_t /*size*/, void * /*unused*/)
{
    auto sites = reinterpret_cast<uintptr_t>(subject.first_site);
    bool is_subject = false;
    uintptr_t start = 0;
    uintptr_t end = 0;
    uintptr_t read_only_end = 0;
    const ElfW(Phdr) *thread_data = nullptr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) &segment = object->dlpi_phdr[i];
        uintptr_t address = object->dlpi_addr + segment.p_vaddr;
        is_subject |= segment.p_type == PT_LOAD && sites - address < segment.p_memsz;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W) {
            start = address;
            end = address + segment.p_memsz;
        } else if (segment.p_type == PT_GNU_RELRO) {
            read_only_end = address + segment.p_memsz;
        } else if (segment.p_type == PT_TLS) {
            thread_data = &segment;
        }
    }
    if (!is_subject)
        return 0;

    subject.path = object->dlpi_name;
    subject.base = object->dlpi_addr;
    data = reinterpret_cast<char *>(std::max(start, read_only_end));
    saved_data.assign(data, reinterpret_cast<char *>(end));
    if (thread_data) {
        const char *first = reinterpret_cast<char *>(object->dlpi_addr + thread_data->p_vaddr);
        saved_storage.assign(first, first + thread_data->p_filesz);
        saved_storage.resize(thread_data->p_memsz);
    }
    return 1;
}

} // namespace

void save_image()
{
    if (!dl_iterate_phdr(save_if_subject, nullptr) || saved_storage.size() > most_thread_bytes)
        fail(End::unsupported, "more than %zu KiB of thread-local data", most_thread_bytes >> 10);
}

void restore_image()
{
    std::copy(saved_data.begin(), saved_data.end(), data);
    for (char *thread : storage)
        std::copy(saved_storage.begin(), saved_storage.end(), thread);
}

} // namespace model

void model_add_subject(const model_site *first, const model_site *end, void (*run)(void (*)()))
{
    model::subject = {first, end, run, nullptr, 0};
}

void *model_thread_storage()
{
    return model::storage[model_self()];
}
