#include "analyzer/symbols/idle.h"

#include "common/sort.h"
#include "common/text.h"

static bool is_idle_function(const char *name)
{
    static const char *const prefixes[] = {"do_idle",
                                           "cpu_startup_entry",
                                           "default_idle",
                                           "arch_cpu_idle",
                                           "cpu_do_idle",
                                           "cpu_idle_poll",
                                           "cpuidle_enter",
                                           "poll_idle",
                                           "intel_idle",
                                           "mwait_idle",
                                           "acpi_idle_",
                                           "acpi_safe_halt",
                                           "io_idle",
                                           "tick_nohz_idle",
                                           "native_safe_halt",
                                           "pv_native_safe_halt",
                                           "acpi_processor_ffh_cstate_enter",
                                           "psci_enter_idle",
                                           "xen_hypercall_sched_op"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (*name == *prefixes[i] && text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

void idle_code_find(struct idle_code *code, const struct kernel_symbols *symbols)
{
    VEC_EACH (symbol, &symbols->table.code)
        if (is_idle_function(symbol->name))
            vec_push(code,
                     (struct span){symbol->start + symbols->slide, symbol->end + symbols->slide});
}

static bool holds_address(const struct idle_code *code, uint64_t address)
{
    size_t begun = vec_count_up_to(code, address);
    return begun && address < code->items[begun - 1].end;
}

bool idle_code_holds(const struct idle_code *code, const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->callchain_length; i++)
        if (holds_address(code,
                          load_u64(sample->callchain + i * sizeof(uint64_t), sample->swapped)))
            return true;
    return holds_address(code, sample->ip);
}
