#include "predict/local_rig.h"

#include "predict/reserve.h"

#include <string.h>

/* What the engine's process takes with a large vocabulary. */
#define ENGINE_BYTES (128.0 * TD_MIB)

static void add_card(td_local_rig *local, const json_t *known, td_device device, double usable) {
    if (local->rig.count < TD_MOST_CARDS && usable > 0) {
        local->devices[local->rig.count] = known;
        local->rig.cards[local->rig.count] = device;
        local->rig.usable_bytes[local->rig.count++] = usable;
    }
}

td_local_rig td_find_local_rig(const td_job *job) {
    const td_device gpu = {
        .backend = TD_CUDA, .family = TD_CUDA, .bandwidth = 500e9, .shader_flops = 30e12};
    const json_t *devices = td_json_at(job->machine, "devices");
    td_local_rig local = {
        .rig = {.host = td_usual_host(),
                .host_bytes = td_json_number(job->machine, "memory.usable_bytes") - ENGINE_BYTES}};
    for (int backend = 0; backend < TD_BACKENDS; backend++) {
        local.calibration.backends[backend] = td_first_guess(backend == TD_CPU);
    }
    /* The engine takes remote devices first, then its own. It takes integrated ones only for lack
     * of those. */
    enum { REMOTE, DISCRETE, INTEGRATED };
    for (int kind = REMOTE, own = 0; kind <= INTEGRATED && own == 0; kind++) {
        TD_EACH (device, devices) {
            int its_kind = td_json_flag(device, "unified") ? INTEGRATED : DISCRETE;
            its_kind = strcmp(td_json_text(device, "backend"), "RPC") == 0 ? REMOTE : its_kind;
            double free_bytes = td_json_number(device, "free_bytes") -
                                (double)td_reserve_of(job, device, NULL).first_use_bytes;
            if (its_kind == kind && strcmp(td_json_text(device, "type"), "gpu") == 0) {
                add_card(&local, device, gpu,
                         kind == INTEGRATED && local.rig.host_bytes < free_bytes
                             ? local.rig.host_bytes
                             : free_bytes);
                own += kind != REMOTE;
                local.rig.holds_tables = kind == INTEGRATED && local.rig.count == 1;
            }
        }
    }
    if (local.rig.count == 0) {
        add_card(&local, td_json_find(devices, "type", "cpu"), local.rig.host,
                 local.rig.host_bytes > 1 ? local.rig.host_bytes : 1);
        local.rig.holds_tables = true;
    }
    local.rig.may_spill = !local.rig.holds_tables;
    return local;
}
