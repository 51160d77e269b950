#include "machine/sensor.h"

#include <math.h>

bool td_open_gpu_sensor(const char *root, const char *pci_address, td_sensor *sensor) {
    return *pci_address &&
           (td_open_amdgpu(root, pci_address, sensor) || td_open_nvml(pci_address, sensor));
}

double td_gpu_memory_used(const char *pci_address) {
    td_sensor sensor;
    if (!td_open_gpu_sensor("", pci_address, &sensor)) {
        return NAN;
    }
    double bytes = sensor.read(&sensor).memory_bytes;
    if (sensor.close) {
        sensor.close(&sensor);
    }
    return bytes;
}
