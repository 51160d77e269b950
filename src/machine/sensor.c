#include "machine/sensor.h"

#include <math.h>

bool td_open_gpu_sensor(const char *root, const char *pci_address, td_sensor *sensor) {
    return *pci_address &&
           (td_open_amdgpu(root, pci_address, sensor) || td_open_nvml(pci_address, sensor));
}

static double read_memory(const char *pci_address, bool total) {
    td_sensor sensor;
    if (!td_open_gpu_sensor("", pci_address, &sensor)) {
        return NAN;
    }
    double bytes = total ? sensor.total_bytes : sensor.read(&sensor).memory_bytes;
    if (sensor.close) {
        sensor.close(&sensor);
    }
    return bytes;
}

double td_gpu_memory_used(const char *pci_address) {
    return read_memory(pci_address, false);
}

double td_gpu_memory_total(const char *pci_address) {
    return read_memory(pci_address, true);
}
