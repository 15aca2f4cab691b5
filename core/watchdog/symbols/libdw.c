/* Unwinds another thread with no signal and no ptrace, either of which would cut its sleep short.
 *
 * For a thread that is blocked, /proc gives the stack pointer and the program counter, and those
 * two are enough for code without frame pointers. The first frame that needs the frame pointer ends
 * that unwind; we then search the stack above it for a frame record from which the unwind reaches
 * the thread's entry point. A record left by an earlier call can pass that test, so frames found
 * this way are marked.
 *
 * The thread may wake at any moment. Its stack is therefore read through /proc, which fails instead
 * of faulting, and the frames count only if the thread is in the same place afterwards. */
#include "base/descriptor.h"
#include "watchdog/stack.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_FRAMES = 64, SEARCHED_BYTES = 256 * 1024, ATTEMPTS = 3 };

/* DWARF's register numbers. */
#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#endif

struct registers {
    Dwarf_Word pc, sp;
    Dwarf_Word fp; /* 0 if unknown */
};

struct trace {
    Dwarf_Addr frames[MOST_FRAMES]; /* each inside its call instruction */
    size_t count;
};

struct lw_symbols {
    Dwfl *dwfl;
    int memory;
    /* The unwind under way. */
    struct registers start;
    Dwarf_Addr read_up_to;
};

static bool peek(const struct lw_symbols *symbols, Dwarf_Addr address, void *into, size_t size)
{
    return pread(symbols->memory, into, size, (off_t)address) == (ssize_t)size;
}

static pid_t no_next_thread(Dwfl *dwfl, void *symbols, void **thread)
{
    (void)dwfl;
    (void)symbols;
    (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t id, void *symbols, void **thread)
{
    (void)dwfl;
    (void)id;
    *thread = symbols;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *arg)
{
    (void)dwfl;
    struct lw_symbols *symbols = arg;
    if (!peek(symbols, address, word, sizeof *word))
        return false;
    if (address >= symbols->read_up_to)
        symbols->read_up_to = address + sizeof *word;
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *arg)
{
    const struct registers *start = &((struct lw_symbols *)arg)->start;
    dwfl_thread_state_register_pc(thread, start->pc);
    return dwfl_thread_state_registers(thread, STACK_POINTER, 1, &start->sp) &&
           (!start->fp || dwfl_thread_state_registers(thread, FRAME_POINTER, 1, &start->fp));
}

struct lw_symbols *lw_symbols_open(void)
{
    /* By build ID only: libdw's standard search may go to the network. */
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    struct lw_symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols)
        return NULL;
    symbols->memory = lw_descriptor_move_up(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
    symbols->dwfl = dwfl_begin(&files);
    if (symbols->dwfl && dwfl_linux_proc_report(symbols->dwfl, getpid()) == 0 &&
        dwfl_report_end(symbols->dwfl, NULL, NULL) == 0 &&
        dwfl_attach_state(symbols->dwfl, NULL, getpid(), &threads, symbols))
        return symbols;
    lw_symbols_close(symbols);
    return NULL;
}

void lw_symbols_close(struct lw_symbols *symbols)
{
    if (!symbols)
        return;
    dwfl_end(symbols->dwfl);
    if (symbols->memory >= 0)
        (void)close(symbols->memory);
    free(symbols);
}

void lw_symbols_print_function(struct lw_symbols *symbols, uintptr_t address, FILE *out)
{
    Dwfl_Module *module = symbols ? dwfl_addrmodule(symbols->dwfl, address) : NULL;
    if (!module) {
        (void)fprintf(out, "%#" PRIxPTR, address);
        return;
    }
    const char *name = dwfl_module_addrname(module, address);
    if (name) {
        lw_symbol_print(name, out);
        return;
    }
    Dwarf_Addr base = 0;
    const char *path = dwfl_module_info(module, NULL, &base, NULL, NULL, NULL, NULL, NULL);
    (void)fprintf(out, "%s+%#" PRIx64, path, address - base);
}

static int add_frame(Dwfl_Frame *frame, void *arg)
{
    struct trace *trace = arg;
    Dwarf_Addr pc = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(frame, &pc, &interrupted))
        return DWARF_CB_ABORT;
    trace->frames[trace->count++] = interrupted ? pc : pc - 1;
    return trace->count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* libdw ends an unwind in the same way whether it is done or lacks a register. An entry point is
 * known by its call frame information, which says that there is no return address. */
static bool is_entry_point(Dwfl *dwfl, Dwarf_Addr pc)
{
    Dwfl_Module *module = dwfl_addrmodule(dwfl, pc);
    Dwarf_Addr bias = 0;
    Dwarf_CFI *information = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    Dwarf_Frame *frame = NULL;
    if (!information || dwarf_cfi_addrframe(information, pc - bias, &frame) != 0)
        return false;
    Dwarf_Op undefined[3];
    Dwarf_Op *rule = NULL;
    size_t length = 0;
    int return_address = dwarf_frame_info(frame, NULL, NULL, NULL);
    bool entry = dwarf_frame_register(frame, return_address, undefined, &rule, &length) == 0 &&
                 length == 0 && rule == undefined;
    free(frame);
    return entry;
}

/* True if the trace is whole, or as long as a trace can be. */
static bool unwind(struct lw_symbols *symbols, struct registers start, struct trace *trace)
{
    symbols->start = start;
    symbols->read_up_to = start.sp;
    trace->count = 0;
    (void)dwfl_getthread_frames(symbols->dwfl, getpid(), add_frame, trace);
    return trace->count == MOST_FRAMES ||
           (trace->count > 1 && is_entry_point(symbols->dwfl, trace->frames[trace->count - 1]));
}

/* Where the function that holds address starts; 0 if it has no symbol. */
static Dwarf_Addr function_at(Dwfl *dwfl, Dwarf_Addr address)
{
    Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
    GElf_Off offset = 0;
    GElf_Sym symbol;
    bool named =
        module && dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    return named ? address - offset : 0;
}

/* The function that the instruction before return_address calls by name; else 0. */
static Dwarf_Addr callee_before(const struct lw_symbols *symbols, Dwarf_Addr return_address)
{
    int32_t last = 0;
    if (!peek(symbols, return_address - sizeof last, &last, sizeof last))
        return 0;
#ifdef __x86_64__
    unsigned char opcode = 0;
    bool direct = peek(symbols, return_address - 5, &opcode, 1) && opcode == 0xe8;
    Dwarf_Addr target = return_address + (Dwarf_Addr)last;
#else
    bool direct = (uint32_t)last >> 26 == 0x25;
    Dwarf_Addr target = return_address - 4 + (Dwarf_Addr)((int32_t)((uint32_t)last << 6) >> 4);
#endif
    return direct && function_at(symbols->dwfl, target) == target ? target : 0;
}

/* Takes the first frame record above from whose caller called callee, and unwinds to the end. */
static bool search(struct lw_symbols *symbols, Dwarf_Addr from, Dwarf_Addr callee,
                   struct trace *trace)
{
    struct {
        Dwarf_Word fp, pc;
    } record;
    for (Dwarf_Addr at = (from + 15) / 16 * 16;
         at < from + SEARCHED_BYTES && peek(symbols, at, &record, sizeof record); at += 16) {
        /* A record ends its frame on x86-64, and begins it on aarch64. */
#ifdef __x86_64__
        struct registers caller = {record.pc - 1, at + sizeof record, record.fp};
#else
        struct registers caller = {record.pc - 1, record.fp, record.fp};
#endif
        if (dwfl_addrmodule(symbols->dwfl, record.pc) &&
            callee_before(symbols, record.pc) == callee && unwind(symbols, caller, trace))
            return true;
    }
    trace->count = 0;
    return false;
}

/* A call of the last known function by name is the surest sign; failing that, a call by pointer. */
static void search_for_callers(struct lw_symbols *symbols, const struct trace *known,
                               struct trace *trace)
{
    Dwarf_Addr from = symbols->read_up_to;
    Dwarf_Addr last =
        known->count ? function_at(symbols->dwfl, known->frames[known->count - 1]) : 0;
    if (!last || !search(symbols, from, last, trace))
        (void)search(symbols, from, 0, trace);
}

/* The kernel's line for a blocked thread ends with its stack pointer and program counter. Returns
 * NULL, or why the thread's place is unknown. */
static const char *locate(pid_t thread, struct registers *place)
{
    char path[64];
    char line[256];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", (int)thread);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == EACCES ? "the process is not dumpable" : "/proc does not show the thread";
    ssize_t length = read(file, line, sizeof line - 1);
    (void)close(file);
    if (length <= 0)
        return "/proc does not show the thread";
    line[length] = '\0';

    char *pc = strrchr(line, ' ');
    char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return "the thread is running";
    *place = (struct registers){.pc = strtoull(pc, NULL, 16), .sp = strtoull(sp, NULL, 16)};
    return NULL;
}

static const char *capture(struct lw_symbols *symbols, pid_t thread, struct trace *known,
                           struct trace *searched)
{
    struct registers before;
    struct registers after;
    const char *failure = locate(thread, &before);
    if (failure)
        return failure;
    searched->count = 0;
    if (!unwind(symbols, before, known))
        search_for_callers(symbols, known, searched);
    failure = locate(thread, &after);
    if (!failure && (after.pc != before.pc || after.sp != before.sp))
        return "the thread is running";
    return failure;
}

static void print_trace(struct lw_symbols *symbols, const struct trace *trace, const char *mark,
                        FILE *out)
{
    for (size_t i = 0; i < trace->count; i++) {
        (void)fprintf(out, "\n  %s ", mark);
        lw_symbols_print_function(symbols, trace->frames[i], out);
    }
    if (trace->count == MOST_FRAMES)
        (void)fputs("\n  ...", out);
}

void lw_symbols_print_stack(struct lw_symbols *symbols, pid_t thread, FILE *out)
{
    struct trace known = {.count = 0};
    struct trace searched = {.count = 0};
    const char *failure = "the program's symbols cannot be read";
    for (int attempt = 0; symbols && failure && attempt < ATTEMPTS; attempt++)
        failure = capture(symbols, thread, &known, &searched);
    if (failure) {
        (void)fprintf(out, "\n  no stack: %s", failure);
        return;
    }
    print_trace(symbols, &known, "in", out);
    print_trace(symbols, &searched, "in?", out);
}
