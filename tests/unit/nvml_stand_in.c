/* Stands in for NVML, after its API reference: one card at 0000:41:00.0 that uses 3 GiB, is 80%
 * busy and draws 200 W. NVML_STAND_IN may be `no_driver`, `no_counter` (older than Volta) or `mig`
 * (no utilization). Each byte of the file NVML_STAND_IN_CONTEXTS is a context of 300 MiB more. */
#include "core/clock.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NOT_FOUND = 6, NO_DRIVER = 9 };

static int users;
static int card;

static bool acts_as(const char *kind) {
    const char *chosen = getenv("NVML_STAND_IN");
    return chosen && strcmp(chosen, kind) == 0;
}

static int status(const void *device, const char *lacking_kind) {
    if (users == 0) {
        return UNINITIALIZED;
    }
    if (device != &card) {
        return INVALID_ARGUMENT;
    }
    return acts_as(lacking_kind) ? NOT_SUPPORTED : SUCCESS;
}

int nvmlInit_v2(void) {
    users += !acts_as("no_driver");
    return users > 0 ? SUCCESS : NO_DRIVER;
}

int nvmlShutdown(void) {
    return users-- > 0 ? SUCCESS : UNINITIALIZED;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **device) {
    *device = &card;
    return strcmp(address, "0000:41:00.0") == 0 ? status(&card, "") : NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(void *device, unsigned long long total_free_used[3]) {
    total_free_used[0] = 24ULL << 30;
    total_free_used[2] = 3ULL << 30;
    const char *contexts = getenv("NVML_STAND_IN_CONTEXTS");
    struct stat file;
    if (contexts && stat(contexts, &file) == 0) {
        total_free_used[2] += (unsigned long long)file.st_size * (300ULL << 20);
    }
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return status(device, "");
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned gpu_and_memory[2]) {
    gpu_and_memory[0] = 80;
    gpu_and_memory[1] = 35;
    return status(device, "mig");
}

int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *millijoules) {
    *millijoules = (unsigned long long)(200 * td_now_ms());
    return status(device, "no_counter");
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) {
    *milliwatts = 200000;
    return status(device, "");
}
